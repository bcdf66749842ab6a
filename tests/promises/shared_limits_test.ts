import { expect } from "expect";
import { DAY_MS } from "../../core/base/limits.ts";
import { withLimits } from "../support/shared_limits.ts";
import { agent, attempts, child, MINUTE, sleep, wait } from "./nodes.ts";
import { promise } from "./promise.ts";

const saying = async (run) => (await run.overview()).run.present.sentence;
const workflows = ["flow"];

promise("runs queue in order, a wait keeps its place, and a retry queues again", async (world) => {
  const first = await world.start([agent("a"), wait(), agent("b")]);
  const [second, third] = [await world.startAgain(), await world.startAgain()];
  const last = await world.startAgain({ run_timeout_ms: 5000 });
  await world.succeed("a");
  await first.waiting();
  await world.advance(MINUTE / 2);
  expect(await saying(second)).toBe("Queued for repo, next in line");
  expect(await saying(last)).toBe("Queued for repo, 2 ahead");
  expect(await world.limits()).toMatchObject([{
    name: "repo",
    uses: [{ kind: "runs", used: 1, max: 1, queued: 3 }],
    queue: [second, third, last].map(({ id }) => ({ run_id: id })),
  }]);

  await third.cancel();
  await first.cancel();
  const job = await world.job("a");
  expect(job.runId).toBe(second.id);
  await first.reopen();
  expect(await saying(first)).toBe("Queued for repo, 1 ahead");
  const fork = await second.forkAt((await second.attemptsOf("a"))[0].step_key);
  expect(await saying(fork)).toBe("Queued for repo, 2 ahead");
  await Promise.all([first.cancel(), fork.cancel()]);

  // Its timeout has stood still.
  await second.cancel();
  expect((await world.job("a")).runId).toBe(last.id);
  await world.advance(4999);
  expect((await last.read()).status).toBe("running");
  await world.advance(1);
  expect((await last.ended()).status).toBe("timed_out");
  expect(await world.limits()).toMatchObject([{ uses: [{ used: 0 }], queued: 0 }]);
}, withLimits({ repo: { runs: 1, workflows } }));

promise("a run and its children take one place", async (world) => {
  const run = await world.startParent([child("inner", "flow")], [agent("a")]);
  const job = await world.job("a");
  expect(await saying(await world.startAgain())).toBe("Queued for all, next in line");
  await job.succeed();
  expect((await run.ended()).status).toBe("succeeded");
  await world.succeed("a");
}, withLimits({ all: { runs: 1, workflows: ["*"] } }));

promise("a step that sleeps or backs off holds no place", async (world) => {
  const limited = (id) => agent(id, { limit: "model", retry: attempts(2) });
  const first = await world.start([limited("a"), sleep(MINUTE), limited("b")]);
  const job = await world.job("a");
  const second = await world.startAgain();
  expect(await saying(second)).toBe("Queued for model, next in line");
  await job.fail();
  const other = await world.job("a");
  expect(other.runId).toBe(second.id);
  await other.succeed();
  expect((await world.job("a")).runId).toBe(first.id);
}, withLimits({ model: { steps: 1 } }));

promise("a rate holds across a restart", async (world) => {
  await world.start([agent("a"), agent("b"), agent("c")]);
  await world.succeed("a");
  await world.advance(1000);
  await world.succeed("b");
  await world.restart();
  await world.advance(MINUTE - 1001);
  expect(world.begun).toEqual(["a", "b"]);
  await world.advance(1);
  await world.succeed("c");
}, withLimits({ api: { rate: "2/min", workflows } }));

promise("a spent budget holds steps until it returns, and fails none", async (world) => {
  const run = await world.start([agent("a"), agent("b")], { run_timeout_ms: MINUTE });
  await world.succeed("a", "done", 2);
  const [{ uses, resets_at: resetsAt }] = await world.limits();
  expect(uses).toEqual([{ kind: "usd", used: 2, max: 2, queued: 1 }]);
  expect(resetsAt).toMatch(/T15:00:00/);
  expect(await saying(run)).toBe(
    `The day's budget of team ($2.00) is spent, and returns at ${resetsAt}`,
  );
  await world.advance(DAY_MS);
  await world.succeed("b");
  expect((await run.ended()).status).toBe("succeeded");
}, withLimits({ team: { usd: "2/day", timezone: "Asia/Tokyo", workflows } }));

promise(
  "a limit that is lowered, renamed, raised or removed holds nothing for ever",
  async (world) => {
    const runs = [await world.start([agent("a", { limit: "model" })])];
    while (runs.length < 5) runs.push(await world.startAgain());
    const inUse = async (tables) => {
      await world.restart(withLimits(tables));
      return (await world.limits()).map(({ uses: [{ used, queued }] }) => [used, queued]);
    };
    const model = { steps: 9 };
    expect((await inUse({ model, repo: { runs: 1, workflows } }))[1]).toEqual([2, 3]);
    expect((await inUse({ model, renamed: { runs: 3, workflows } }))[1]).toEqual([3, 2]);
    expect(await saying(runs[4])).toBe("Queued for renamed, 1 ahead");
    await inUse({});
    for (const _ of runs) await world.job("a");
    // A form whose steps are not known at the start refuses the step.
    const refusal = await world.startAgain().then(
      (run) => run.ended(),
      ({ message }) => ({ error: message }),
    );
    expect(refusal.error).toContain("there is no limit");
  },
  withLimits({ model: { steps: 9 }, repo: { runs: 2, workflows } }),
);
