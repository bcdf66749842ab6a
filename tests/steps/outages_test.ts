import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { after } from "../../sdk/timers.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createStepsWorld, task, TTL } from "../support/steps.ts";

const HOUR = 3_600_000;

async function startTimedStep(world) {
  const run = await world.steps.begin([
    task("a", { step_timeout_ms: 10_000, retry: { max_attempts: 1 } }),
  ]);
  return { run, lease: await world.steps.lease({ start: true }) };
}

/** Resolves once the timers that are due have fired. */
const settled = async (world) => {
  for (let turns = 0; turns < 3; turns++) await world.daemon.runtime.engine.command(() => {});
};

Deno.test("a suspension takes no time from a step", async () => {
  await using world = await createStepsWorld();
  const { run, lease } = await startTimedStep(world);

  world.clock.advance(5000);
  world.clock.suspend(HOUR);
  await settled(world);
  world.clock.advance(4999);

  expect((await lease.complete("done")).status).toBe(200);
  expect(await run.attempts()).toEqual(["a#0 succeeded"]);
});

Deno.test("a step that is late by its own fault still times out after a suspension", async () => {
  await using world = await createStepsWorld();
  const { run } = await startTimedStep(world);

  world.clock.suspend(2000);
  world.clock.advance(10_000);

  expect((await run.ended()).error).toMatch(/step_timeout_ms/);
});

Deno.test("a lapsed lease is not handed on while the machine sleeps", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a")]);
  const lease = await world.steps.lease({ start: true });
  world.clock.advance(TTL);
  await run.hasAttempt("a#0 orphaned");

  world.clock.suspend(HOUR);
  await settled(world);

  expect((await lease.heartbeat()).body.reclaimed).toBe(true);
});

sqliteTest("a result that the store refused in time is taken after the deadline", async () => {
  await using world = await createStepsWorld();
  const { run, lease } = await startTimedStep(world);
  const other = new DatabaseSync(world.pool.storeFile);

  world.clock.advance(9000);
  other.exec("BEGIN IMMEDIATE");
  expect((await lease.complete("done")).status).toBe(503);
  other.close();
  world.clock.advance(5000);
  await settled(world);

  expect((await lease.complete("done")).status).toBe(200);
  expect(await run.attempts()).toEqual(["a#0 succeeded"]);
});

Deno.test("after a restart, a worker has one lease's time to bring its result", async () => {
  await using world = await createStepsWorld();
  const [early, late] = [await startTimedStep(world), await startTimedStep(world)];

  await world.restart({ downMs: HOUR });
  world.clock.advance(TTL - 1);
  await settled(world);
  expect((await early.lease.complete("done")).status).toBe(200);

  world.clock.advance(1);
  await late.run.hasAttempt("a#0 timed_out");
});

Deno.test("a worker's own deadline loses one nap at most to a standstill", async () => {
  const order = [];
  const expired = new Promise((resolve) => after(200, () => resolve(order.push("deadline")), 20));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
  setTimeout(() => order.push("result"), 10);

  await expired;
  expect(order).toEqual(["result", "deadline"]);
});
