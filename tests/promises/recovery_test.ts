import { expect } from "expect";
import { agent, attempts, task } from "./nodes.ts";
import { promise, promiseForEachKind } from "./promise.ts";

const INTERRUPTIONS = {
  "a lost executor": (world) => world.loseExecutor(),
  "a crash": (world) => world.crash().then(world.afterRestart),
};

for (const [cause, interrupt] of Object.entries(INTERRUPTIONS)) {
  promiseForEachKind(
    `${cause} costs no attempt, and repeats no finished step`,
    async (world, work) => {
      const run = await world.start([work("a"), work("b", { retry: attempts(2) })]);
      await world.succeed("a", "kept");
      for (const _ of ["before a failure", "after a failure"]) {
        const job = await world.job("b");
        await interrupt(world);
        await job.succeed("too late");
        expect(await job.isStopped()).toBe(true);
        const again = await world.job("b");
        expect(again.input).toBe("kept");
        await again.fail();
      }

      expect((await run.ended()).status).toBe("failed");
      expect(await run.attemptsLeft("b")).toEqual([2, 1, 1, 0]);
      expect(world.begun).toEqual(["a", "b", "b", "b", "b"]);
      const journal = await run.journal();
      expect(journal.map(({ seq }) => seq)).toEqual([...journal.keys()]);
    },
  );
}

promise("a backoff keeps its deadline and its count through a crash", async (world) => {
  const run = await world.start([task("a", { retry: { max_attempts: 3, initial_ms: 5000 } })]);
  await world.fail("a");
  await world.crash({ downMs: 2000 });
  expect(await run.dueInMs("retry")).toBe(3000);
  await world.advance(3000);
  await world.fail("a");
  expect([await run.dueInMs("retry"), await run.attemptsLeft("a")]).toEqual([10_000, [2, 1]]);
});

promise(
  "a step that was queued at a crash runs once, even if it is at_most_once",
  async (world) => {
    const blocker = await world.start([agent("send", { effect: "at_most_once" })]);
    await world.job("send");
    const run = await world.startAgain();
    await world.crash();
    await blocker.cancel();
    await world.succeed("send");
    expect([(await run.ended()).status, await run.statuses("send")]).toEqual(["succeeded", [
      "succeeded",
    ]]);
  },
  { oneAgentAtATime: true },
);

promise("spend and steps from before a crash count toward the ceilings", async (world) => {
  const run = await world.start([agent("a"), agent("b"), agent("c")], { max_steps: 2 });
  await world.succeed("a", "done", 1);
  await world.job("b");
  await world.crash().then(world.afterRestart);
  await world.succeed("b", "done", 1);
  const ended = await run.ended();
  expect(ended).toMatchObject({ status: "failed", steps_used: 2, cost_usd: 2 });
  await world.crash();
  expect(await run.ended()).toEqual(ended);
});
