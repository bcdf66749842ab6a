import { expect } from "expect";
import { attempts, parallel, task } from "./nodes.ts";
import { failedWith, promise, promiseForEachKind } from "./promise.ts";

promise("a step's output is the next one's input, and the last is the run's", async (world) => {
  const run = await world.start([task("a"), task("b")], { input: "zero" });
  for (const [step, input, output] of [["a", "zero", "one"], ["b", "one", "two"]]) {
    const job = await world.job(step);
    expect(job.input).toBe(input);
    await job.succeed(output);
  }
  expect(await run.ended()).toMatchObject({ status: "succeeded", output: "two", steps_used: 2 });
  expect((await run.retry()).status).toBe(409);
});

promiseForEachKind(
  "backoff doubles up to max_ms, and max_attempts ends it",
  async (world, work) => {
    const retry = { max_attempts: 4, initial_ms: 1000, max_ms: 3000 };
    const run = await world.start([work("a", { retry })]);
    for (const [index, delayMs] of [1000, 2000, 3000].entries()) {
      await world.fail("a");
      expect(await run.dueInMs("retry")).toBe(delayMs);
      await world.advance(delayMs - 1);
      expect(await run.attemptsOf("a")).toHaveLength(index + 1);
      await world.advance(1);
    }
    await world.fail("a");

    expect(await run.ended()).toMatchObject({ ...failedWith("boom"), steps_used: 0 });
    expect((await run.attemptsOf("a")).map(({ attempt, status }) => `${attempt} ${status}`))
      .toEqual(["0 failed", "1 failed", "2 failed", "3 failed"]);
    expect(await run.attemptsLeft("a")).toEqual([3, 2, 1, 0]);
  },
);

promise("a fixed backoff stays the same, and each step has its own count", async (world) => {
  const retry = { max_attempts: 3, backoff: "fixed", initial_ms: 500 };
  const run = await world.start([task("a", { retry }), task("b", { retry })]);
  for (const step of ["a", "b"]) {
    for (const _ of [1, 2]) {
      await world.fail(step);
      expect(await run.dueInMs("retry")).toBe(500);
      await world.advance(500);
    }
    await world.succeed(step);
    expect(await run.attemptsLeft(step)).toEqual([2, 1]);
  }
  expect(await run.ended()).toMatchObject({ status: "succeeded", steps_used: 2 });
});

promiseForEachKind(
  "a person's retry counts afresh, and repeats no finished step",
  async (world, work) => {
    const retry = { max_attempts: 2, initial_ms: 1000 };
    const run = await world.start([work("a"), work("b", { retry })]);
    await world.succeed("a", "kept");
    for (const _ of [1, 2]) {
      await world.fail("b");
      expect(await run.dueInMs("retry")).toBe(1000);
      await world.advance(1000);
      await world.fail("b");
      expect((await run.ended()).status).toBe("failed");
      await run.reopen();
    }
    const job = await world.job("b");
    expect([job.input, (await run.retry()).status]).toEqual(["kept", 409]);
    await job.succeed();

    expect((await run.ended()).status).toBe("succeeded");
    expect(await run.attemptsLeft("b")).toEqual([1, 0, 1, 0]);
    expect((await run.attemptsOf("b")).map(({ attempt }) => attempt)).toEqual([0, 1, 2, 3, 4]);
    expect(await run.statuses("a")).toEqual(["succeeded"]);
  },
);

promiseForEachKind(
  "a branch's final failure fails the run, and a retry finishes it",
  async (world, work, kind) => {
    const run = await world.start([
      parallel(work("bad", { retry: attempts(1) }), work("other")),
      task("after"),
    ]);
    const [bad, other] = [await world.job("bad"), await world.job("other")];
    await bad.fail();
    const pauses = kind.finalFailure !== "fails the run";
    expect((await run.read()).status).toBe(pauses ? "running" : "failed");
    await other.succeed();
    expect(await run.ended()).toMatchObject(failedWith("boom"));

    await run.reopen();
    await world.succeed("bad");
    // Unless it was killed, the other branch's result was kept, though it came after the failure.
    if (kind.isKilledWithRun) await world.succeed("other");
    await world.succeed("after");
    expect((await run.ended()).status).toBe("succeeded");
    expect(await run.statuses("other")).toEqual(pauses ? ["succeeded"] : ["failed", "succeeded"]);
  },
);
