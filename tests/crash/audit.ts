// Holds what the clients were told, and what the bodies did, against what the daemon says now.

import { expect } from "expect";
import { execFileSync } from "node:child_process";
import { globSync } from "node:fs";
import { treeOf } from "../support/forms.ts";
import { REQUEST_COST_USD } from "../support/mock_model.ts";
import { until } from "../support/until.ts";
import { FILE_BYTES } from "./customer.ts";
import { STEP_COST_USD } from "./worker.ts";
import { LIMITED_STEP, MAX_LIVE_ORDERS, PACKED } from "./workflows.ts";

const unitsOf = (usd, each) => Number(((usd ?? 0) / each).toFixed(6));

export async function audit(load) {
  const { daemon, records, stories, outputs, count } = load;
  const get = async (path) => (await daemon.get(path)).body;
  const starts = Map.groupBy(records.lines("bodies"), (step) => step);
  const seen = [];

  async function checkRun(id, story) {
    const { run, attempts } = await get(`/runs/${id}`);
    const { events } = await get(`/runs/${id}/events`);
    const forces = events.filter(({ kind }) => kind === "run_reopened").length;
    expect(forces).toBeLessThanOrEqual(story.forces);
    for (const [stepKey, tries] of Map.groupBy(attempts, (attempt) => attempt.step_key)) {
      const step = `${id} ${stepKey}`;
      const last = tries.at(-1);
      const recorded = tries.filter((attempt) => attempt.started_at).length;
      // A code workflow tells of its other steps only once they have run.
      const allowed = last.effect === "at_most_once"
        ? Math.min(1 + forces, recorded)
        : story.kind === "code"
        ? Infinity
        : recorded;
      const began = starts.get(step)?.length ?? 0;
      expect({ step, isTooOften: began > allowed }).toEqual({ step, isTooOften: false });
      if (last.status === "succeeded" && last.kind !== "wait") expect(began).toBeGreaterThan(0);
      if (!outputs.has(step)) continue;
      expect(last).toMatchObject({ status: "succeeded", output: outputs.get(step) });
      expect(unitsOf(last.cost_usd, STEP_COST_USD)).toBe(1);
      outputs.delete(step);
    }
    seen.push({ run, attempts, forces });
    return { run, attempts, events };
  }

  for (const story of stories) {
    const found = await checkRun(story.id, story);
    const { run, events } = found;
    expect(run.status).toBe(story.isCancelled ? "cancelled" : "succeeded");
    expect(events.slice(0, story.journal.length)).toEqual(story.journal);
    await until(async () => (await daemon.get(`/traces/${run.trace_id}`)).status === 200);
    const child = story.kind === "parent" && !story.isCancelled &&
      await checkRun(story.orderId, story);
    checkSpend(load, story, found);
    if (!story.isCancelled) checkResult(story, child || found);
    if (["edit", "remote"].includes(story.kind)) await checkBranch(load, story, found);
    count(story.isFork ? "forks" : `${story.kind} runs`);
    count("cancels", story.isCancelled ? 1 : 0);
    count("forced retries", story.forces);
    count("answers", story.answered.size);
  }
  expect([...outputs.keys()]).toEqual([]);
  await checkLimits(load, seen);

  const roots = seen.map(({ run }) => run).filter((run) => !run.parent_run_id);
  const spentUsd = roots.reduce((sum, run) => sum + (run.cost_usd ?? 0), 0);
  for (const by of ["workflow", "day", "model", "person"]) {
    expect((await get(`/spend?by=${by}`)).total_usd).toBeCloseTo(spentUsd, 6);
  }
  const { runs } = await get("/runs?limit=200");
  expect(runs.filter((run) => !run.parent_run_id)).toHaveLength(stories.length);
  expect(
    treeOf(daemon.machine.project.path(".raymond")).filter((name) => name.includes(".staging")),
  )
    .toEqual([]);
}

function checkResult({ kind, name, uploads }, { run, attempts }) {
  const label = uploads.at(-1);
  const edited = ["base", "installed", name, name, name].join("\n");
  const filed = `${PACKED} ${label} ${label}a ${label}b ${2 * FILE_BYTES} ${name}`;
  const expected = {
    order: filed,
    parent: filed,
    // It had failed when the cancel came, and was retried.
    cancelled: filed,
    edit: edited,
    remote: edited,
    code: `yes ${name}`,
    agent: "sent",
  };
  if (kind in expected) return expect(run.output).toBe(expected[kind]);
  if (run.forked_from) return;
  const outputOf = (key) => attempts.findLast(({ step_key }) => step_key === key).output;
  expect([outputOf("approve").text, outputOf("paid")]).toEqual(["yes", name]);
}

/** How much of a request's price is for its output. */
const OUTPUT_SHARE = 1 / 3;

/** Nothing is charged twice. Only what ray never heard the end of may go uncharged. */
function checkSpend({ model, records, billed, count }, story, { run, attempts, events }) {
  const succeeded = attempts.filter((one) => one.status === "succeeded" && one.kind !== "wait");
  let [cost, least, most] = [STEP_COST_USD, 0, 0];
  if (story.kind === "agent") {
    const heard = events.filter(({ kind }) =>
      ["tool_invocation", "state_completed"].includes(kind)
    );
    const cutOff = attempts.filter(({ status, kind }) => kind !== "wait" && status !== "succeeded");
    [cost, most] = [REQUEST_COST_USD, model.requests.length];
    // A tool call streams before its request's count of output, and a kill may come between them.
    least = cutOff.length > 0 ? heard.length - cutOff.length * OUTPUT_SHARE : most;
    const calls = records.lines("permitted").length;
    expect(calls).toBeLessThanOrEqual(story.allowed.size);
    count("permission asks", story.allowed.size);
  } else if (story.kind === "code") {
    least = succeeded.length;
    most = records.lines("bodies").filter((step) => step.startsWith(`${story.id} `)).length;
  } else least = most = billed.filter((runId) => runId === story.id).length;

  const charged = unitsOf(run.cost_usd, cost);
  if (charged < least || charged > most) {
    const costs = attempts.map(({ step_key, status, cost_usd }) => [step_key, status, cost_usd]);
    const evidence = JSON.stringify({ kind: story.kind, charged, least, most, costs });
    throw new Error(`The spend of ${story.id} is wrong: ${evidence}`);
  }
  const what = story.kind === "agent" ? "model requests" : "workers' steps";
  count(`${what} billed`, most);
  count(`${what} charged`, charged);
}

/** The worktree goes, and the daemon's repository has the run's work. */
async function checkBranch({ daemon, count }, story, { run, events }) {
  const { project } = daemon.machine;
  await until(() => !project.has(`.raymond/worktrees/${story.id}`));
  if (!story.isCancelled) {
    await until(() => project.git("show", `ray/${story.id}:uncommitted`) === story.name);
  }
  count("worktrees");
  if (run.definition_id !== "edit") return;
  expect(events.filter(({ kind }) => kind === "run_cleanup_ended"))
    .toMatchObject([{ payload: { status: "succeeded" } }]);
  count("clean-ups");
}

/** From the times that the daemon gives, at no moment were more under way than a limit allows. */
async function checkLimits({ daemon, count }, seen) {
  const mostAtOnce = (spans) =>
    Math.max(0, ...spans.map(([at]) => spans.filter(([from, to]) => from <= at && at < to).length));
  const steps = seen.flatMap(({ attempts }) => attempts)
    .filter((one) => LIMITED_STEP.test(one.step_key) && one.started_at);
  expect(mostAtOnce(steps.map((one) => [one.started_at, one.ended_at]))).toBeLessThanOrEqual(1);
  // A run that failed gave up its place until it was retried.
  const orders = seen.filter(({ run, forces }) => run.definition_id === "order" && forces === 0)
    .map(({ run, attempts }) => [attempts.find((one) => one.started_at)?.started_at, run.ended_at]);
  expect(mostAtOnce(orders)).toBeLessThanOrEqual(MAX_LIVE_ORDERS);
  const { body: limits } = await daemon.get("/limits");
  const taken = limits.flatMap(({ uses }) => uses)
    .filter(({ kind, used, queued }) => queued > 0 || kind !== "usd" && used > 0);
  expect(taken).toEqual([]);
  count("steps under a limit", steps.length);
}

/** No step is left, and the repository is sound, with the user's checkout as it was. */
export async function auditMachine({ project, stepProcesses }, count) {
  expect(await stepProcesses()).toEqual([]);
  // Git does not list a worktree that a power cut has damaged, and `ray` may still be mending it.
  await until(() =>
    globSync(".raymond/worktrees/.checkpoints/*.unsynced", { cwd: project.dir }).length === 0
  );
  await until(() => project.git("worktree", "list").split("\n").length === 1);
  execFileSync("git", ["fsck", "--no-dangling"], { cwd: project.dir, stdio: "pipe" });
  expect(project.git("status", "--porcelain")).toBe("");
  count(
    "worktrees set aside",
    globSync(".raymond/worktrees/*.outdated-*", { cwd: project.dir }).length,
  );
}
