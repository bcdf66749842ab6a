import { expect } from "expect";
import { agent, attempts, task } from "./nodes.ts";
import { failedWith, promise, promiseForEachKind } from "./promise.ts";

const ONCE = { effect: "at_most_once", retry: attempts(3) };

const CUT_OFF_BY = {
  "a timeout": {
    options: { timeoutMs: 5000 },
    cut: (world) => world.advance(5000),
    ending: { status: "failed" },
  },
  "a lost executor": {
    cut: (world) => world.loseExecutor(),
    ending: failedWith("outcome is unknown"),
  },
  "a crash": {
    cut: (world) => world.crash().then(world.afterRestart),
    ending: failedWith("outcome is unknown"),
  },
  "a cancel": { cut: (_, run) => run.cancel(), ending: { status: "cancelled" } },
  "the run's timeout": {
    fields: { run_timeout_ms: 5000 },
    cut: (world) => world.advance(5000),
    ending: { status: "timed_out" },
  },
};

async function expectOnlyForceRepeats(world, run) {
  const ended = await run.ended();
  expect(await run.retry()).toMatchObject({ status: 409, body: { reason: "outcome_unknown" } });
  expect(await run.ended()).toEqual(ended);
  expect(world.begun).toEqual(["send"]);

  await run.reopen({ force: true });
  await world.succeed("send", "sent");
  expect(await run.ended()).toMatchObject({ status: "succeeded", output: "sent" });
  expect(world.begun).toEqual(["send", "send"]);
}

for (const [cause, { options, fields, cut, ending }] of Object.entries(CUT_OFF_BY)) {
  promiseForEachKind(
    `at_most_once: cut off by ${cause}, it runs again only by force`,
    async (world, work) => {
      const run = await world.start([work("send", { ...ONCE, ...options })], fields);
      await world.job("send");
      await cut(world, run);
      expect(await run.ended()).toMatchObject(ending);
      await expectOnlyForceRepeats(world, run);
    },
  );
}

promise(
  "at_most_once: force holds for one attempt, and a refusal outlasts a restart",
  async (world) => {
    const run = await world.start([task("send", ONCE)]);
    await world.job("send");
    await run.cancel();
    await run.reopen({ force: true });
    await world.job("send");
    await run.cancel();
    await world.restart();
    expect((await run.retry()).body.reason).toBe("outcome_unknown");
  },
);

promiseForEachKind(
  "at_most_once: a reported failure needs no force, if it is conclusive",
  async (world, work, kind) => {
    const run = await world.start([work("send", { ...ONCE, retry: attempts(2) })]);
    await world.fail("send");
    if (!kind.isFailureConclusive) return await expectOnlyForceRepeats(world, run);
    await world.fail("send");
    expect(await run.ended()).toMatchObject(failedWith("boom"));
    await run.reopen();
    await world.succeed("send");
    expect((await run.ended()).status).toBe("succeeded");
  },
);

promise("at_most_once: a step that has finished needs no force", async (world) => {
  const run = await world.start([task("send", ONCE), task("after")]);
  await world.succeed("send");
  await world.job("after");
  await run.cancel();
  await run.reopen();
  await world.succeed("after");
  expect((await run.ended()).status).toBe("succeeded");
  expect(world.begun).toEqual(["send", "after", "after"]);
});

promise("at_most_once: a step that never left the queue needs no force", async (world) => {
  await world.start([agent("send", ONCE)]);
  const blocker = await world.job("send");
  const run = await world.startAgain();
  expect(await run.statuses("send")).toEqual(["pending"]);
  await run.cancel();
  await blocker.succeed();
  await run.reopen();
  await world.succeed("send");
  expect((await run.ended()).status).toBe("succeeded");
}, { oneAgentAtATime: true });
