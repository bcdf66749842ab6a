import { expect } from "expect";
import { createStepsWorld, task } from "../support/steps.ts";

const keys = (leases) => leases.map(({ step_key }) => step_key);
const each = (more) => ({ id: "e", kind: "foreach", over: "input", body: task("i", more) });
const usage = { model: "gpt-4o", input_tokens: 1000, output_tokens: 0 };
const error = { class: "fatal", message: "boom" };

Deno.test("items that were done when another failed are neither repeated nor paid for again", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const run = await steps.begin({ steps: [each()], output: "${steps.e.outputs}" }, [0, 1, 2, 3]);
  const [bad, beside, later] = await steps.claim();
  await steps.claim({
    results: [
      { lease_id: bad.lease_id, fail: { error } },
      { lease_id: beside.lease_id, complete: { output: "beside", usage, state: { seen: 1 } } },
    ],
  });
  for (const output of ["later", "twice"]) {
    expect((await later.complete(output, { usage })).body.reason).toBe("run_terminal");
  }
  const { cost_usd } = await run.read();
  expect(cost_usd).toBe(0.005);
  await world.restart();

  await steps.post(`${run.path}/retry`);
  const again = await steps.claim();
  expect(keys(again)).toEqual(["e[0]", "e[3]"]);
  await Promise.all(again.map((lease) => lease.complete("again")));
  expect(await run.read()).toMatchObject({
    output: ["again", "beside", "later", "again"],
    state: { seen: 1 },
    steps_used: 4,
    cost_usd,
  });
});

Deno.test("an at_most_once branch whose result came late needs no force", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const branches = [task("bad"), task("send", { effect: "at_most_once" })];
  const run = await steps.begin([{ id: "p", kind: "parallel", branches }]);
  const [bad, send] = await steps.claim();
  await send.start();
  await bad.fail("fatal");
  expect((await steps.post(`${run.path}/retry`)).body.reason).toBe("outcome_unknown");
  await send.complete("sent");
  await steps.post(`${run.path}/retry`);
  expect(await steps.claim()).toMatchObject([
    { step_key: "p/bad", prior: { p: { send: { status: "succeeded", output: "sent" } } } },
  ]);
});

Deno.test("no result is kept after a cancel, past its deadline, or from the item that failed", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const cancelled = await steps.begin([each()], [0]);
  const lease = await steps.lease();
  await cancelled.cancel();
  await lease.complete();
  await steps.post(`${cancelled.path}/retry`);
  expect(keys(await steps.claim())).toEqual(["e[0]"]);

  const run = await steps.begin([each({ step_timeout_ms: 1000 })], [0, 1]);
  const [bad, slow] = await steps.claim();
  await bad.fail("cancelled");
  await bad.complete();
  world.clock.advance(1000);
  await slow.complete();
  await steps.post(`${run.path}/retry`);
  expect(keys(await steps.claim())).toEqual(["e[0]", "e[1]"]);
});
