import { expect } from "expect";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";

/** Stores `body` as the next version, and moves the run to it. */
async function moveTo({ steps }, run, body) {
  await steps.define("flow", body);
  return await steps.post(`${run.path}/move`);
}

Deno.test("a moved run's queued step goes to the new version's worker, with its new input", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const run = await steps.begin([task("a"), task("b", { input: "old" })]);
  await (await steps.lease()).complete("of a");
  const leasing = steps.claim({ definitions: [{ id: "flow", version: 2 }], wait_ms: 20_000 });

  const { body } = await moveTo(world, run, [
    task("early"),
    task("a"),
    task("b", { input: "${steps.a.output}" }),
  ]);
  expect(body).toMatchObject({
    from_version: 1,
    to_version: 2,
    changed: ["b", "early"],
    warnings: [expect.stringContaining('"early"')],
  });
  const [lease] = await leasing;
  expect(lease).toMatchObject({ step_key: "b", definition_version: 2, input: "of a" });

  expect((await steps.post(`${run.path}/move`, { version: 9 })).status).toBe(404);
  expect((await steps.post(`${run.path}/move`, { version: 1 })).body.to_version).toBe(1);
  await lease.complete();
  expect(await run.ended()).toMatchObject({ status: "succeeded", definition_version: 1 });
});

Deno.test("a move is refused if it would repeat a node, or lose a result or a member", async () => {
  await using world = await createStepsWorld();
  const both = (...ids) => ({ id: "both", kind: "parallel", branches: ids.map((id) => task(id)) });
  const run = await world.steps.begin([task("pay"), both("x", "y")], "text");
  await (await world.steps.lease()).complete();
  const refusal = async (body) => (await moveTo(world, run, body)).body.message;
  expect(await refusal([both("x", "y"), task("pay")])).toContain("a second time");
  expect(await refusal([task("pay"), both("y", "x")])).toContain("branches changed");
  expect(await refusal({ steps: [task("quote"), both("x", "y")], output: "${steps.quote.output}" }))
    .toContain('reads "quote"');
  expect(await refusal({ steps: [both("x", "y")], input_schema: { type: "number" } }))
    .toContain("number");
  expect((await run.read()).definition_version).toBe(1);
});

Deno.test("a foreach that is moved to a lower concurrency keeps to it", async () => {
  await using world = await createStepsWorld();
  const each = (concurrency) => [
    { id: "each", kind: "foreach", over: "input", concurrency, body: task("item") },
  ];
  const run = await world.steps.begin(each(3), [1, 2, 3, 4, 5, 6]);
  const leases = await world.steps.claim();
  expect((await moveTo(world, run, each(1))).status).toBe(200);
  const offered = [];
  for (const lease of leases) {
    await lease.complete();
    offered.push((await world.steps.claim()).length);
  }
  expect(offered).toEqual([0, 0, 1]);
});

Deno.test("a moved run can start a child that only the new version has", async () => {
  await using world = await createStepsWorld({}, {
    "notes/START.sh": "echo '<result>written</result>'",
  });
  const run = await world.steps.begin([waitFor("gate")]);
  await moveTo(world, run, {
    steps: [waitFor("gate"), { id: "child", kind: "subworkflow", definition: "notes" }],
    output: "${steps.child.output}",
  });
  await world.steps.publish();
  expect((await run.ended()).output).toBe("written");
});
