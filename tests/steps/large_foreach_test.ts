import { expect } from "expect";
import { KiB } from "../../core/base/limits.ts";
import { rowsOf } from "../records/support.ts";
import { withLimits } from "../support/shared_limits.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { countWork } from "../support/work.ts";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const each = (body, more) => (
  { id: "each", kind: "foreach", over: "input.items", max_items: 1e5, body, ...more }
);

/** Gains the number of attempts that each command writes, for those that write any. */
function watchSlices(world) {
  const { store } = world.daemon.runtime.engine;
  const { transact } = store;
  const { insert } = store.attempts.add;
  const slices = [];
  let written = 0;
  store.attempts.add.insert = (row) => (written++, insert(row));
  store.transact = (work) =>
    transact(() => {
      written = 0;
      const value = work();
      if (written > 0) slices.push(written);
      return value;
    });
  return slices;
}

Deno.test("a large foreach is written in slices, and so is its retry", async () => {
  await using world = await createStepsWorld();
  const slices = watchSlices(world);
  const run = await world.steps.begin(
    [each(task("one", { input: "${item}" }), { concurrency: 3 })],
    { items: range(1700) },
  );
  const leases = await until(async () => {
    const some = await world.steps.claim();
    return some.length > 0 && some;
  });
  expect(slices).toEqual([500, 500, 500, 200]);
  expect(leases.map(({ input }) => input)).toEqual([0, 1, 2]);

  await leases[1].complete("done");
  await run.cancel();
  slices.length = 0;
  expect((await world.steps.post(`${run.path}/retry`, {})).status).toBe(200);
  const again = [await world.steps.lease(), await world.steps.lease()];
  expect(again.map(({ input }) => input)).toEqual([0, 2]);
  expect(slices).toEqual([249, 250, 250, 250, 250, 250, 200]);
});

Deno.test("large items make smaller slices", async () => {
  await using world = await createStepsWorld();
  const slices = watchSlices(world);
  await world.steps.begin([each(task("one", { input: "${input.text}" }))], {
    items: range(10),
    text: "x".repeat(512 * KiB),
  });
  await world.steps.lease();
  expect(slices).toEqual([4, 4, 2]);
});

Deno.test("a foreach goes on after a restart among its slices, and skips across them", async () => {
  await using world = await createStepsWorld();
  const when = { path: "item", op: "in", value: [7, 1100] };
  await world.steps.define("flow", {
    steps: [each(task("one", { when, input: "${item}" }))],
    output: "${steps.each.outputs}",
  });
  const restart = stopTimers(world);
  const run = await world.steps.start("flow", { input: { items: range(1600) } });
  expect(await world.steps.claim()).toEqual([]);
  await restart();

  for (const _ of when.value) {
    const lease = await world.steps.lease();
    await lease.complete(lease.input);
  }
  expect((await run.ended()).output).toEqual(
    range(1600).map((item) => when.value.includes(item) ? item : null),
  );
});

/** With its alarms silenced, the daemon fires no timer until `restart`, as if it had crashed. */
function stopTimers(world) {
  const { alarm } = world.clock;
  world.clock.alarm = () => () => {};
  return () => (world.clock.alarm = alarm, world.restart());
}

const liveItems = (world) =>
  rowsOf(world.pool.storeFile, "SELECT count(*) AS count FROM attempts WHERE ended_ms IS NULL")[0]
    .count;

Deno.test("the items of an ended run are ended in slices, start no more, and are retried once", async () => {
  await using world = await createStepsWorld({ isOnPostgres: false });
  const { steps } = world;
  const run = await steps.begin([each(task("one", { input: "${item}" }), { concurrency: 2 })], {
    items: range(2100),
  });
  const first = await steps.lease();
  const restart = stopTimers(world);
  await first.fail("fatal");
  expect([(await run.read()).status, liveItems(world)]).toEqual(["failed", 1098]);
  expect(await steps.claim()).toEqual([]);
  await restart();
  await until(() => liveItems(world) === 0);

  await steps.post(`${run.path}/retry`, {});
  expect((await steps.lease()).input).toBe(0);
  expect(liveItems(world)).toBe(2100);
  stopTimers(world);
  await run.cancel();
  expect(liveItems(world)).toBe(0);
});

Deno.test("the results of a large foreach are collected in slices, also across a restart", async () => {
  await using world = await createStepsWorld();
  const when = { path: "item", op: "in", value: [7, 999] };
  const retry = { max_attempts: 2, initial_ms: 0 };
  const run = await world.steps.begin({
    steps: [each(task("one", { when, retry, input: "${item}" }), { concurrency: 1 })],
    output: "${steps.each}",
  }, { items: range(2100) });
  await (await world.steps.lease()).complete("a");
  await (await world.steps.lease()).fail();
  const last = await world.steps.lease();
  const restart = stopTimers(world);
  expect((await last.complete("b")).body.run_status).toBe("running");
  await restart();
  expect((await run.ended()).output).toEqual({
    status: "succeeded",
    outputs: range(2100).map((item) => ({ 7: "a", 999: "b" })[item] ?? null),
  });
});

Deno.test("a retry with an output finds its item without looking at each", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const body = task("one", { input: "${item}", effect: "at_most_once" });
  const run = await steps.begin([each(body, { concurrency: 3 })], { items: range(400) });
  const retry = async (more) => (await steps.post(`${run.path}/retry`, more)).body;
  const keys = (...items) => items.map((item) => `each[${item}]`);
  const first = await steps.lease();
  await first.start();
  await first.complete("done");
  await run.cancel();
  const work = countWork(world.daemon.store);
  expect((await retry({ output: 1 })).step_keys).toEqual(keys(...range(400).slice(-10)));
  expect((await retry({ output: 1, step: "each[0]" })).reason).toBe("which_step");
  expect(work.statements).toBeLessThan(200);

  expect((await retry({ output: 1, step: "each[1]" })).error).toBeUndefined();
  const [, third] = await steps.claim();
  await third.start();
  await run.cancel();
  expect(await retry({})).toMatchObject({ reason: "outcome_unknown", step_key: "each[3]" });
  expect((await retry({ output: 3 })).error).toBeUndefined();
  expect((await steps.claim()).map(({ input }) => input)).toEqual([2, 4, 5]);
});

Deno.test("a wide foreach offers its items as they are taken, up to its concurrency", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const nodes = (more) => [each(task("one", { input: "${item}", ...more }), { concurrency: 250 })];
  const run = await steps.begin(nodes(), { items: range(300) });
  const { queue } = world.daemon.store;
  expect(queue.untaken.one({ runId: run.id }).count).toBe(200);

  // Those that are offered after a move are the new version's too.
  await steps.define("flow", nodes({ step_timeout_ms: 5000 }));
  expect((await steps.post(`${run.path}/move`)).status).toBe(200);
  const leases = [];
  for (const _ of range(4)) leases.push(...await steps.claim({ max: 100 }));
  expect(
    leases.map((
      { input, definition_version, deadline_ms },
    ) => [input, definition_version, deadline_ms]),
  )
    .toEqual(range(250).map((item) => [item, 2, 5000]));
  await leases[0].complete(1);
  expect((await steps.claim()).map(({ input }) => input)).toEqual([250]);
});

Deno.test("a wide foreach reaches its concurrency with claims that wait, under a limit and after a retry", async () => {
  await using world = await createStepsWorld(withLimits({ all: { steps: 420, workflows: ["*"] } }));
  const { steps } = world;
  const claims = range(5).map(() => steps.claim({ max: 100, wait_ms: 5000 }));
  const run = await steps.begin([each(task("one"), { concurrency: 450 })], { items: range(460) });
  expect((await Promise.all(claims)).flat()).toHaveLength(420);

  await steps.post(`${run.path}/cancel`);
  await world.restart(withLimits({}));
  expect((await steps.post(`${run.path}/retry`, {})).status).toBe(200);
  const again = range(5).map(() => steps.claim({ max: 100, wait_ms: 5000 }));
  expect((await Promise.all(again)).flat()).toHaveLength(450);
});
