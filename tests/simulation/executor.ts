// The executors of state runs: the daemon's own, and remote workers, which outlast its restarts and
// may be given up for lost. Only the process and the model are stand-ins: what they say goes
// through the real scanner and policy, and must come out as the move that they meant.

import { jobOf, prepareReport } from "../../core/engine/exchange.ts";
import { leaseIdOf, loseLease, takeReport } from "../../core/engine/leases.ts";
import { claimLeases } from "../../core/engine/queue.ts";
import { agentAt } from "../../core/forms/state/agent.ts";
import { runJob } from "../../core/worker/job.ts";
import { TurnControl } from "../../core/worker/turn_control.ts";
import { createItineraries } from "./itineraries.ts";
import { demand } from "./ledger.ts";
import { implicitMove, inChunks, isAllowed, randomMove, spell } from "./moves.ts";
import { askPermission } from "./permissions.ts";
import { QUEUE } from "./workflows.ts";

const MAX_MOVES_PER_RUN = 25;
const REMOTE_WORKERS = ["w1", "w2"].map((id) => ({ id, queues: [QUEUE] }));
const STOPS_MIDWAY = ["bad_output", "budget", "usage limit"];
const NO_MOVES = [
  "<result>a</result> <result>b</result>",
  "<goto>NOWHERE</goto>",
  "<fork>A</fork><goto>A</goto><goto>B</goto>",
];
const SCRIPT_ENDS = [
  ...[1, 1, 137].map((code) => ({ kind: "exited", code })),
  { kind: "timed_out" },
  { kind: "stopped" },
  { kind: "not_started", reason: "boom" },
];
const TURN_ENDS = [
  ...[false, true].map((permanent) => ({ kind: "failed", message: "boom", permanent })),
  ...["timed_out", "stopped", "out_of_budget", "out_of_budget"].map((kind) => ({ kind })),
  ...[false, true].map((isFree) => ({ kind: "usage_limit", message: "boom", isFree })),
];

export function createExecutor(world) {
  const { dice, clock, ledger, policies, command, unique, randomCostUsd } = world;
  const itineraries = createItineraries(ledger);
  const inFlight = new Set();
  /** The ids of the attempts whose workers have been lost, or have reported them. */
  const fenced = new Set();
  const movesByRun = new Map();
  const lastServed = {};
  /** By run, the remote worker that has its files. */
  const placements = new Map();
  const executors = [undefined, ...world.hasWorkers ? REMOTE_WORKERS : []];
  let processGroups = 1;

  async function begin(remote, mayAsk) {
    const group = ++processGroups;
    const { value: step } = await command(
      `begin a state${remote ? ` on ${remote.id}` : ""}`,
      (tx) => {
        const [lease] = claimLeases(tx, { max: 1, processGroup: group, lastServed, remote });
        if (!lease) return undefined;
        const { id: leaseId, attempt, run: { rootId } } = lease;
        const agent = agentAt(tx.store, attempt);
        return { leaseId, attempt, agent, ...jobOf(tx, lease), group, rootId, remote };
      },
    );
    if (!step) return;
    lastServed[step.attempt.kind] = step.attempt.runOrdinal;
    inFlight.add(step);
    const { runId, kind } = step.attempt;
    if (remote) {
      const isAtHome = (placements.get(runId) ?? remote) === remote;
      demand(isAtHome, "an agent stays with its files", [runId, remote.id]);
      placements.set(runId, remote);
    }
    if (mayAsk && kind === "agent" && dice.chance(0.6)) step.callsLeft = 1 + dice.below(3);
    const { reminder, cutShort } = step.agent.progress ?? {};
    ledger.bodyStarted(step.attempt, step.rootId, Boolean(reminder || cutShort));
    itineraries.arrived(step);
  }

  /** A turn that is cut off while it waits for a person has not made its call, and may go on. */
  function cutOff(step) {
    if (step.request) ledger.bodyUnfinished(step.attempt);
    // Only a step that had finished has a result to bring back.
    if (!step.remote || !step.report) inFlight.delete(step);
  }

  /** As the daemon does with a worker that has gone silent. */
  async function lose(remote) {
    const workerId = remote.id;
    const { value: ids } = await command(`lose ${workerId}`, (tx) => {
      const leases = tx.store.queue.heldBy.all({ workerId });
      for (const { id, leaseToken } of leases) loseLease(tx, leaseIdOf(id, leaseToken));
      tx.store.queue.unplace.run({ workerId });
      return leases.map(({ id }) => id);
    });
    if (!ids) return;
    for (const [runId, holder] of placements) if (holder === remote) placements.delete(runId);
    for (const id of ids) fenced.add(id);
    for (const step of inFlight) if (ids.includes(step.attempt.id)) cutOff(step);
  }

  /** What the state says, the move that this should come to if any, and an `end` that goes wrong. */
  function planFor({ attempt, agent, isStopped }, isCalm) {
    if (isStopped) return { text: "", end: { kind: "stopped" } };
    const policy = policies[agent.location.state];
    const moves = (movesByRun.get(attempt.runId) ?? 0) + 1;
    movesByRun.set(attempt.runId, moves);
    const silence = { text: "No tag", move: implicitMove(policy) };
    if (!isCalm && dice.chance(0.06)) return dice.pick([silence, { text: dice.pick(NO_MOVES) }]);
    if (silence.move && (isCalm || dice.chance(0.7))) return silence;
    const move = isCalm || moves > MAX_MOVES_PER_RUN
      ? { tag: "result", text: unique("result") }
      : randomMove(dice, unique("text"));
    const text = spell(dice, move);
    if (!isCalm && dice.chance(0.18)) {
      return { text, end: dice.pick(policy ? TURN_ENDS : SCRIPT_ENDS) };
    }
    if (isAllowed(move, policy)) return { text, move };
    // A rest that the policy does not list is no tag at all.
    return { text, move: ["join", "sleep", "wait"].includes(move.tag) ? silence.move : undefined };
  }

  async function run(step, isCalm) {
    const { text, move, end } = planFor(step, isCalm);
    const chunks = inChunks(dice, text);
    const slot = {
      group: step.group,
      release() {},
      async run({ onOutput }) {
        for (const chunk of chunks) await onOutput("stdout", chunk);
        return end ?? { kind: "exited", code: 0 };
      },
    };
    async function runTurn(_slot, _turn, observe) {
      for (const text of chunks) await observe({ kind: "text", text });
      return {
        ...end ?? { kind: "answered", text },
        resetsAtMs: clock.nowMs() + 1000,
        costUsd: end?.isFree ? 0 : randomCostUsd(),
        conversation: { id: unique("conversation"), reportedCostUsd: 0, contextTokens: 1 },
      };
    }
    const { engine, deps } = world.machine;
    const stop = new AbortController();
    const { signal } = stop;
    const control = new TurnControl({ clock, stop, closing: signal, send() {} });
    const source = { site: () => step.site, progress() {}, conversations() {} };
    const worker = { ...deps, source, backends: { claude: { runTurn } } };
    const sent = await runJob(worker, step.leaseId, step.job, slot, signal, control);
    const report = await prepareReport(engine, step.attempt, sent, signal);
    const isAsMeant = !report.outcome.failure === (move !== undefined);
    demand(isAsMeant, "a state moves if its policy allows", [
      step.agent.location.state,
      text,
      report,
    ]);
    Object.assign(step, { report, move, end });
  }

  async function finish(step) {
    const { attempt, report, move, end } = step;
    const { failure, detail: { turn, reason } } = report.outcome;
    if (step.isBusy) return;
    step.isBusy = true;
    const { isAcknowledged, value: wasLive } = await command(
      `finish ${attempt.stepKey} of ${attempt.runId}: ${move?.tag ?? failure.cause} ${
        reason ?? ""
      }`,
      (tx) => !takeReport(tx, report).refusal,
    );
    // A result that was paid for is offered until the store takes it.
    step.isBusy = false;
    if (!isAcknowledged) return;
    // A remote worker's reply may be lost, and it then reports again.
    if (!step.remote || dice.chance(0.8)) inFlight.delete(step);
    demand(!wasLive || !fenced.has(attempt.id), "a lost worker is fenced", attempt);
    fenced.add(attempt.id);
    if (turn) ledger.costs.set(attempt.id, turn.costUsd);
    if (!wasLive) return;
    const wasKilled = end?.kind === "stopped" || end?.kind === "timed_out" || end?.code > 128;
    if (move) {
      ledger.bodyDone(attempt, move.text);
      itineraries.left(step, move);
    } else if (step.request || STOPS_MIDWAY.includes(reason) && turn?.costUsd > 0) {
      ledger.bodyUnfinished(attempt);
    } else if (!wasKilled) ledger.bodyFailed(attempt);
  }

  const reported = () => [...inFlight].filter(({ report }) => report);
  const asking = () => [...inFlight].filter(({ callsLeft }) => callsLeft > 0);
  const withAny = (act, steps) => steps.length > 0 && act(dice.pick(steps));
  const ask = (step) => askPermission(world, step);
  const giveUp = (step) => step.isBusy || Object.assign(step, { callsLeft: 0, isStopped: true });
  return {
    async prepare(isCalm) {
      for (const step of inFlight) if (!step.report && !step.callsLeft) await run(step, isCalm);
    },
    forget() {
      for (const step of inFlight) if (!step.remote) cutOff(step);
    },
    actions: [
      [world.hasWorkers ? 24 : 12, () => begin(dice.pick(executors), world.hasPermissions)],
      [12, () => withAny(finish, reported())],
      ...world.hasPermissions
        ? [[16, () => withAny(ask, asking())], [1, () => withAny(giveUp, asking())]]
        : [],
      ...world.hasWorkers ? [[3, () => lose(dice.pick(REMOTE_WORKERS))]] : [],
    ],
    chores: () => [
      ...reported().map((step) => () => finish(step)),
      ...asking().map((step) => () => ask(step)),
      ...[undefined, undefined, ...executors].map((remote) => () => begin(remote)),
    ],
  };
}
