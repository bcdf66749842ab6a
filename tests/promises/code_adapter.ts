// The adapter for code workflows. The test is the worker: it uses the SDK's replay, speaks the
// protocol call by call, and asks before every step.

import { Replay } from "../../sdk/code/replay.ts";
import { messageOf } from "../../sdk/errors.ts";

/** `letLapse` makes those leases expire. `agentLimit` is a shared limit for every agent. */
export function connectCode(steps, { usageOf, letLapse, agentLimit }) {
  const functions = new Map();
  const jobs = [];
  let held = [];

  const progress = ({ lease, replay }, calls, leave) =>
    steps.post(`/steps/${lease.lease_id}/progress`, { revision: replay.revision, calls, leave });
  const historyOf = ({ lease }, after) =>
    steps.get(`/steps/${lease.lease_id}/history?after=${after}`);

  function jobOf(run, call, sent) {
    const report = async (result) => {
      await progress(run, [{ ...sent, ...result }]);
      await catchUp();
    };
    const error = { class: "retryable", message: "boom" };
    return {
      runId: run.lease.run_id,
      step: call.key,
      input: call.work(),
      succeed: (output, costUsd) => report({ complete: { output, usage: usageOf(costUsd) } }),
      fail: (costUsd) => report({ fail: { error, usage: usageOf(costUsd) } }),
      async isStopped() {
        const { status, body } = await historyOf(run, 0);
        const { value } = body.history?.find(({ key }) => key === call.key) ?? {};
        return status === 409 || value.status !== "started" || value.attempt !== sent.attempt;
      },
      ignoreStop() {},
    };
  }

  /** Gives whether it told the daemon anything. */
  async function advance(run) {
    const { lease, replay, started } = run;
    const { status, body } = await historyOf(run, replay.revision);
    const release = () => held = held.filter((other) => other !== run);
    if (status !== 200) return void release();
    for (const { key } of body.history) started.delete(key);
    replay.add(body.history);
    await replay.settle();
    const calls = [];
    for (const call of replay.takeDue()) {
      const { kind, key, fields, entry } = call;
      const attempt = kind === "step" ? entry?.value.attempt ?? 0 : undefined;
      const sent = { ...fields, kind, step_key: key, attempt };
      if (entry?.value.status !== "started") calls.push(sent);
      else jobs.push(jobOf(run, call, sent)), started.add(key);
    }
    if (calls.length > 0) return await progress(run, calls);
    if (started.size > 0) return false;
    release();
    if (!replay.isOver) return await progress(run, [], "waiting");
    const { output, thrown, stepKey } = replay.ending;
    if (!thrown) return await lease.complete(output);
    return await lease.fail(thrown === replay.cancel ? "cancelled" : "fatal", {
      message: messageOf(thrown),
      details: { step_key: stepKey },
    });
  }

  /** Calls take turns, since two at once would give one replay the same history twice. */
  let lastTurn = Promise.resolve();
  const catchUp = () => lastTurn = lastTurn.then(advanceAll, advanceAll);

  /** Takes every run as far as it goes without a step's result. */
  async function advanceAll() {
    for (let hasActed = true; hasActed;) {
      hasActed = false;
      for (const lease of await steps.claim()) {
        const code = functions.get(lease.definition_id);
        const replay = new Replay({ code }, lease.run_id, lease.input);
        held.push({ lease, replay, started: new Set() });
      }
      for (const run of held) if (await advance(run)) hasActed = true;
    }
  }

  const loseExecutor = () => letLapse(held.splice(0).map(({ lease }) => lease));
  return {
    define(id, nodes, title) {
      functions.set(id, async (ctx, input) => {
        for (const node of nodes) {
          const limit = node.kind === "agent" && agentLimit || node.limit;
          input = await runNode(ctx, { ...node, limit }, input);
        }
        return input;
      });
      return steps.define(id, { form: "code", title });
    },
    isKeyOf: (stepKey, id) => stepKey === id,
    catchUp,
    poll: async () => (await catchUp(), jobs.splice(0)),
    loseExecutor,
    afterRestart: loseExecutor,
  };
}

async function runNode(ctx, node, input) {
  const { id, kind, retry, effect, limit, timeoutMs, onTimeout } = node;
  const goOn = (error) => {
    if (error.name !== "WaitExpiredError" || onTimeout !== "continue") throw error;
  };
  switch (kind) {
    case "sleep":
      return await ctx.sleep(id, { ms: node.ms });
    case "wait":
      return await ctx.waitFor(id, { event: "go", key: "k", timeoutMs }).catch(goOn);
    case "ask":
      return await ctx.ask(id, { question: "Go?", choices: ["yes", "no"], timeoutMs })
        .then(({ text }) => text, goOn);
    case "parallel":
      return void await Promise.all(node.branches.map((branch) => runNode(ctx, branch)));
    default:
      return await ctx.step(id, () => input, { retry, effect, limit, stepTimeoutMs: timeoutMs });
  }
}
