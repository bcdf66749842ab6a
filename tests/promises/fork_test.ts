import { expect } from "expect";
import { child, task, wait } from "./nodes.ts";
import { knowsSteps, promise, promiseForEachKind } from "./promise.ts";

const ONCE = { effect: "at_most_once" };

async function finish(world, run, ...steps) {
  for (const step of steps) await world.succeed(step, `from-${step}`);
  return await run.ended();
}

promiseForEachKind(
  "a fork starts at its step with the earlier results, and leaves the original as it was",
  async (world, work) => {
    const correlation = { user_id: "u1" };
    const run = await world.start([work("a"), work("b"), work("c")], { correlation, max_steps: 9 });
    const before = [await finish(world, run, "a", "b", "c"), await run.journal()];

    const fork = await run.forkAt("b");
    const job = await world.job("b");
    expect([job.runId, job.input]).toEqual([fork.id, "from-a"]);
    await job.succeed("anew");
    const last = await world.job("c");
    await last.succeed(last.input);

    const { step_key } = (await run.attemptsOf("b"))[0];
    expect(await fork.ended()).toMatchObject({
      output: "anew",
      steps_used: 2,
      max_steps: 9,
      correlation: { ...correlation, run_id: fork.id },
      forked_from: { run_id: run.id, step_key },
    });
    expect([await run.read(), await run.journal()]).toEqual(before);
    expect((await run.overview()).forks).toEqual([{ run_id: fork.id, step_key }]);
  },
);

promise("a fork takes a new input, which its step keeps when it is tried again", async (world) => {
  const retry = { max_attempts: 2, initial_ms: 0 };
  const run = await world.start([task("a"), task("b", { retry })]);
  await finish(world, run, "a", "b");

  await run.forkAt((await run.attemptsOf("b"))[0].step_key, { input: "other" });

  for (const end of ["fail", "succeed"]) {
    const job = await world.job("b");
    expect(job.input).toBe("other");
    await job[end]();
  }
}, { needs: "known steps" });

promise("a fork runs the workflow as it is now, and needs its step to be there", async (world) => {
  const run = await world.start([task("a"), task("b"), task("c")]);
  await finish(world, run, "a", "b", "c");
  await world.redefine([task("a"), task("b"), task("d")]);

  if (knowsSteps(world)) expect((await run.fork({ at: "c" })).body.message).toContain("gone");
  expect((await finish(world, await run.forkAt("b"), "b", "d")).output).toBe("from-d");
});

promise("a fork outlives its original and a crash, and can be forked in turn", async (world) => {
  const run = await world.start([task("a"), wait(), task("b"), task("c")]);
  await world.succeed("a");
  await run.waiting();
  const [{ step_key: at }] = (await run.overview()).waits;
  await run.cancel();
  const fork = await run.forkAt(at);

  await run.delete();
  await world.crash();
  await world.publish({ payload: "go" });
  await finish(world, fork, "b", "c");

  await fork.forkAt("b");
  expect((await world.job("b")).input).toBe("go");
  expect(await fork.fork({ at: "a" }))
    .toMatchObject({ status: 400, body: { message: expect.stringContaining(run.id) } });
});

promise(
  "a fork names the at_most_once steps that it would repeat, and needs force",
  async (world) => {
    const run = await world.start([task("a", ONCE), task("b"), task("pay", ONCE), task("c")]);
    await finish(world, run, "a", "b", "pay", "c");
    const { step_key } = (await run.attemptsOf("pay"))[0];

    for (const at of ["b", "pay"]) {
      expect(await run.fork({ at })).toMatchObject({
        status: 409,
        body: { reason: "repeats_at_most_once", step_keys: [step_key] },
      });
    }
    expect((await run.overview()).forks).toEqual([]);

    await finish(world, await run.forkAt("c"), "c");
    await finish(world, await run.forkAt("pay", { force: true }), "pay", "c");
  },
);

promise("the at_most_once steps of a child run count as its parent's", async (world) => {
  const parent = await world.startParent([child("inner", "flow")], [task("pay", ONCE)]);
  await finish(world, parent, "pay");

  expect((await parent.fork({ at: "inner" })).body.message).toMatch(/ in inner/);
  const fork = await parent.forkAt("inner", { force: true });
  expect((await finish(world, fork, "pay")).output).toBe("from-pay");
});

promise("a misspelt step gets a suggestion", async (world) => {
  const run = await world.start([task("a"), task("review")]);
  await world.succeed("a");

  expect((await run.fork({ at: "reveiw" })).body.message).toContain("Did you mean review?");
});

promise("a step not yet reached is refused, and a repeated key makes one fork", async (world) => {
  const run = await world.start([task("a"), task("b"), task("c")]);
  await world.succeed("a");

  for (const at of ["c", "nowhere"]) expect((await run.fork({ at })).status).toBe(400);
  const forks = await Promise.all([1, 2].map(() => run.forkAt("b", { idempotency_key: "k" })));

  expect(forks[0].id).toBe(forks[1].id);
  expect((await forks[0].overview()).fork_notes.at(-1)).toContain("original has not ended");
  await run.cancel();
  expect((await forks[0].overview()).fork_notes.join()).not.toContain("original has not ended");
});
