import { expect } from "expect";
import { until } from "../support/until.ts";
import { agent, MINUTE, sleep, task, wait } from "./nodes.ts";
import { promise, promiseForEachKind } from "./promise.ts";

promiseForEachKind(
  "a cancel has stopped the step in flight when it answers",
  async (world, work) => {
    const run = await world.start([work("a"), work("b")]);
    const job = await world.job("a");
    const cancelled = await run.cancel();
    expect([cancelled.status, await job.isStopped()]).toEqual(["cancelled", true]);
    await job.succeed("too late");
    await world.advance(MINUTE);
    expect([await run.ended(), await run.cancel()]).toEqual([cancelled, cancelled]);
    expect(await run.attemptsOf("a")).toMatchObject([{
      status: "failed",
      error: { class: "cancelled" },
    }]);

    await run.reopen();
    await world.succeed("a");
    await world.succeed("b");
    expect((await run.ended()).status).toBe("succeeded");
    expect((await run.cancel()).status).toBe("succeeded");
  },
);

promise("a cancelled run's queued step never begins", async (world) => {
  await world.start([agent("a")]);
  const blocker = await world.job("a");
  const [cancelled, next] = [await world.startAgain(), await world.startAgain()];
  expect(await cancelled.statuses("a")).toEqual(["pending"]);
  await cancelled.cancel();
  await blocker.succeed();
  expect((await world.job("a")).runId).toBe(next.id);
  expect((await cancelled.ended()).status).toBe("cancelled");
}, { oneAgentAtATime: true });

promise("a cancelled wait takes no event, which is parked for its retry", async (world) => {
  const run = await world.start([wait(), task("after")]);
  await run.waiting();
  await run.cancel();
  expect(await world.publish({ payload: "yes" })).toBe("parked");
  await world.advance(MINUTE);
  expect((await run.ended()).status).toBe("cancelled");
  await run.reopen();
  expect((await world.job("after")).input).toBe("yes");
});

promise("a cancelled sleep wakes nothing, and a retry sleeps on", async (world) => {
  const run = await world.start([sleep(9000), task("after")]);
  await run.dueInMs("sleep");
  await run.cancel();
  await world.advance(4000);
  await run.reopen();
  expect(await run.dueInMs("sleep")).toBe(world.form.sleepKeepsDeadline ? 5000 : 9000);
  await run.cancel();
  await world.advance(9000);
  expect([(await run.ended()).status, world.begun]).toEqual(["cancelled", []]);
});

promise("a cancel ends a backoff, and a retry does not wait for it", async (world) => {
  const run = await world.start([task("a", { retry: { max_attempts: 2, initial_ms: MINUTE } })]);
  await world.fail("a");
  await run.cancel();
  expect((await run.ended()).status).toBe("cancelled");
  await run.reopen();
  await world.fail("a");
  expect(await run.attemptsLeft("a")).toEqual([1, 1]);
});

promise(
  "spend that is reported after a cancel counts once, and its result does not",
  async (world) => {
    const run = await world.start([agent("a")]);
    const job = await world.job("a");
    job.ignoreStop();
    const cancelling = run.cancel();
    await job.ended();
    await job.succeed("too late", 1);
    await job.succeed("too late", 1);
    await cancelling;
    await until(async () => (await run.read()).cost_usd > 0);
    await world.restart();
    expect(await run.ended()).toMatchObject({ status: "cancelled", cost_usd: 1, steps_used: 0 });

    await run.reopen();
    await world.succeed("a", "in time", 2);
    expect(await run.ended()).toMatchObject({ output: "in time", cost_usd: 3 });
    expect((await run.attemptsOf("a")).map(({ cost_usd }) => cost_usd)).toEqual([1, 2]);
  },
);
