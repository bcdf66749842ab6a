import { expect } from "expect";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";
import { isAlive, until } from "../support/until.ts";

const retry = (world, run, body) => world.steps.post(`${run.path}/retry`, body);
const keys = (leases) => leases.map(({ step_key }) => step_key);
const child = (definition, more) => ({ id: "c", kind: "subworkflow", definition, ...more });

Deno.test("a retry repeats no finished step and no given answer, and keeps the run's version", async () => {
  await using world = await createStepsWorld();
  const branches = [
    task("done"),
    task("passed", { on_error: "continue" }),
    task("cut"),
    task("bad"),
  ];
  const run = await world.steps.begin([waitFor("w"), { id: "p", kind: "parallel", branches }]);
  await world.steps.publish({ payload: "yes" });
  const [done, passed, cut, bad] = await world.steps.claim();
  expect((await retry(world, run)).status).toBe(409);
  await done.complete();
  await passed.fail("fatal");
  await bad.fail("fatal");
  await world.steps.define("flow", [task("newer")]);
  await world.restart();

  expect((await retry(world, run)).body).toMatchObject({
    status: "running",
    definition_version: 1,
    cursor: { index: 1 },
  });
  expect((await cut.complete()).body.reason).toBe("fenced");
  const again = await world.steps.claim();
  expect([keys(again), again[0].prior.w.output]).toEqual([["p/cut", "p/bad"], "yes"]);
  await Promise.all(again.map((lease) => lease.complete()));
  expect((await run.read()).status).toBe("succeeded");
  expect((await run.kinds()).match(/run_(ended|reopened)/g)).toEqual([
    "run_ended",
    "run_reopened",
    "run_ended",
  ]);
  expect((await retry(world, run)).status).toBe(409);
});

Deno.test("a retry restarts the deadline, raises ceilings, and reaches into children", async () => {
  await using world = await createStepsWorld();
  const each = { id: "e", kind: "foreach", over: "input", concurrency: 1, body: task("i") };
  await world.steps.define("kid", { steps: [each], limits: { max_steps: 1 } });
  const run = await world.steps.begin({ steps: [child("kid")], limits: { run_timeout_ms: 1000 } }, [
    1,
    2,
    3,
  ]);
  const first = await world.steps.lease();
  await first.complete();
  await world.steps.claim();
  expect((await run.read()).error).toContain("max_steps");
  expect((await retry(world, world.steps.run(first))).body.message).toContain(run.id);

  world.clock.advance(5000);
  expect((await retry(world, run, { max_steps: 9 })).body.deadline_at).toBe(
    "2027-01-04T09:00:06.000Z",
  );
  for (const key of ["e[1]", "e[2]"]) {
    const leases = await world.steps.claim();
    expect(keys(leases)).toEqual([key]);
    await leases[0].complete();
  }
  expect((await run.read()).status).toBe("succeeded");
});

Deno.test("a subworkflow may be a state workflow, whose cost and cancel are the tree's", async () => {
  await using world = await createStepsWorld({
    model: ({ prompt }) =>
      prompt.includes("loop") ? "<goto>START</goto>" : `<result>${prompt}</result>`,
  }, {
    "think/START.md": "{{input}}",
    "spend/START.md": "loop",
    "hang/START.sh": "echo $$ > pid; sleep 600",
  });
  const run = await world.steps.begin({
    steps: [waitFor("w"), child("think")],
    output: "${steps.c.output}",
  }, { a: 1 });
  world.folder.write({ "think/START.md": "edited after the start" });
  await world.restart();
  await world.steps.publish();
  expect(await run.ended()).toMatchObject({
    status: "succeeded",
    output: '{"a":1}',
    cost_usd: 0.01,
  });

  const capped = await world.steps.begin({
    steps: [child("spend")],
    limits: { max_cost_usd: 0.025 },
  });
  expect(await capped.ended()).toMatchObject({
    cost_usd: 0.03,
    error: expect.stringContaining("max_cost_usd"),
  });
  await retry(world, capped, { max_cost_usd: 0.04 });
  expect((await capped.ended()).cost_usd).toBe(0.04);

  const hanging = await world.steps.begin([child("hang")]);
  const pid = await until(() => world.folder.read("pid"));
  await hanging.cancel();
  expect(isAlive(pid)).toBe(false);
});
