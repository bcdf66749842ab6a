// One run's trouble must not hold up the others.

import { expect } from "expect";
import { MAX_RESULTS_BYTES } from "../../core/base/limits.ts";
import { createStepsWorld, task, TTL } from "../support/steps.ts";
import { until } from "../support/until.ts";

const END = "<result>done</result>";

Deno.test("other runs' steps start while one result is slow to interpret", async () => {
  await using world = await createStepsWorld({}, { "flow/START.sh": `echo '${END}'` });
  // Stands in for a download, or for copying an ask's large files.
  const delay = Promise.withResolvers();
  const form = world.daemon.runtime.engine.forms.state;
  const { interpret } = form;
  form.interpret = (...args) => {
    form.interpret = interpret;
    return delay.promise.then(() => interpret(...args));
  };
  const slow = await world.start("flow");
  await until(() => form.interpret === interpret);
  try {
    const quick = await world.start("flow");
    await until(async () => (await quick.read()).status === "completed");
  } finally {
    delay.resolve();
  }
  expect((await slow.ended()).status).toBe("completed");
});

Deno.test("a turn whose report cannot be stored makes room for another run's turn", async () => {
  const firstAnswer = Promise.withResolvers();
  await using world = await createStepsWorld({
    engineConfig: { maxPrompts: 1 },
    model: (_, count) => count === 1 ? firstAnswer.promise : END,
  }, { "flow/START.md": "Work" });
  const first = await world.start("flow");
  await until(() => world.turns.length === 1);
  const second = await world.start("flow");
  const { store } = world.daemon;
  await store.transact(() =>
    store.agents.save.run({ runId: first.id, agentId: "main", status: "working", body: {} })
  );
  firstAnswer.resolve(END);

  await until(async () => (await second.read()).status === "completed");
  expect(store.runs.byId.one({ id: first.id }).error).toMatch(/^internal error/);
});

Deno.test("a lost lease whose error overflows the run's results queues no retry", async () => {
  await using world = await createStepsWorld();
  const { steps, clock, daemon: { store } } = world;
  const run = await steps.begin([task("a")]);
  await steps.lease();
  // Stands in for 256 MiB of earlier results.
  store.results.newest.get = () => ({ key: "a", totalBytes: MAX_RESULTS_BYTES + 1 });
  clock.advance(TTL);
  await run.hasAttempt("a#0 orphaned");
  clock.advance(TTL);

  expect((await run.ended()).error).toContain("the run's results come to more than");
  expect(await run.attempts()).toEqual(["a#0 failed"]);
  expect(await steps.claim()).toEqual([]);
});
