import { expect } from "expect";
import { agent, attempts, MINUTE } from "./nodes.ts";
import { promise, promiseForEachKind } from "./promise.ts";

promiseForEachKind(
  "each attempt has its own timeout, which stops it and counts as a failure",
  async (world, work) => {
    const run = await world.start([work("a", { timeoutMs: 5000, retry: attempts(2) })]);
    for (const _ of [1, 2]) {
      const job = await world.job("a");
      await world.advance(4999);
      expect(await job.isStopped()).toBe(false);
      await world.advance(1);
      await job.ended();
      expect(await job.isStopped()).toBe(true);
      await job.succeed("too late");
    }
    expect((await run.ended()).status).toBe("failed");
    expect(await run.statuses("a")).toEqual(["timed_out", "timed_out"]);
    expect(await run.attemptsLeft("a")).toEqual([1, 0]);
  },
);

promiseForEachKind("a step that ends in time leaves no timeout behind", async (world, work) => {
  const run = await world.start([work("a", { timeoutMs: 5000 }), work("b")]);
  const job = await world.job("a");
  await world.advance(4999);
  await job.succeed();
  const next = await world.job("b");
  await world.advance(5000);
  await next.succeed();
  expect((await run.ended()).status).toBe("succeeded");
});

promise("time in the queue is no part of a timeout", async (world) => {
  await world.start([agent("first"), agent("a", { timeoutMs: 5000 })]);
  const first = await world.job("first");
  // The other run's prompt is older, so it takes the one place.
  const other = await world.startAgain();
  await first.succeed();
  expect(await first.run.statuses("a")).toEqual(["pending"]);
  await world.advance(MINUTE / 4);
  await other.cancel();

  const job = await world.job("a");
  await world.advance(4999);
  await job.succeed();
  expect(await first.run.statuses("a")).toEqual(["succeeded"]);
}, { oneAgentAtATime: true });
