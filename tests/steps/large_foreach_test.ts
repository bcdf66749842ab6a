import { expect } from "expect";
import { KiB } from "../../core/base/limits.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";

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
  expect(slices).toEqual([499, 500, 500, 200]);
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
  // With its alarms silenced, the daemon never comes to the second slice.
  const { alarm } = world.clock;
  world.clock.alarm = () => () => {};
  const run = await world.steps.start("flow", { input: { items: range(1600) } });
  expect(await world.steps.claim()).toEqual([]);
  world.clock.alarm = alarm;
  await world.restart();

  for (const _ of when.value) {
    const lease = await world.steps.lease();
    await lease.complete(lease.input);
  }
  expect((await run.ended()).output).toEqual(
    range(1600).map((item) => when.value.includes(item) ? item : null),
  );
});
