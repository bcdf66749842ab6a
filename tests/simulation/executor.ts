// The local executor of state runs. Only the process and the model are stand-ins: what they say goes
// through the real scanner and policy, and must come out as the move that they meant.

import { jobOf, prepareReport } from "../../core/engine/exchange.ts";
import { takeReport } from "../../core/engine/leases.ts";
import { claimLeases } from "../../core/engine/queue.ts";
import { agentAt } from "../../core/forms/state/agent.ts";
import { runJob } from "../../core/worker/job.ts";
import { TurnControl } from "../../core/worker/turn_control.ts";
import { createItineraries } from "./itineraries.ts";
import { demand } from "./ledger.ts";
import { implicitMove, inChunks, isAllowed, randomMove, spell } from "./moves.ts";

const MAX_MOVES_PER_RUN = 25;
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
  const movesByRun = new Map();
  const lastServed = {};
  let processGroups = 1;

  async function begin() {
    const group = ++processGroups;
    const { value: step } = await command("begin a state", (tx) => {
      const [lease] = claimLeases(tx, { max: 1, processGroup: group, lastServed });
      if (!lease) return undefined;
      const { id: leaseId, attempt, run: { rootId } } = lease;
      const agent = agentAt(tx.store, attempt);
      return { leaseId, attempt, agent, ...jobOf(tx, lease), group, rootId };
    });
    if (!step) return;
    lastServed[step.attempt.kind] = step.attempt.runOrdinal;
    inFlight.add(step);
    const { reminder, cutShort } = step.agent.progress ?? {};
    ledger.bodyStarted(step.attempt, step.rootId, Boolean(reminder || cutShort));
    itineraries.arrived(step);
  }

  /** What the state says, the move that this should come to if any, and an `end` that goes wrong. */
  function planFor({ attempt, agent }, isCalm) {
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
    inFlight.delete(step);
    const { isAcknowledged, value: wasLive } = await command(
      `finish ${attempt.stepKey} of ${attempt.runId}: ${move?.tag ?? failure.cause} ${
        reason ?? ""
      }`,
      (tx) => !takeReport(tx, report).refusal,
    );
    // A result that was paid for is offered until the store takes it.
    if (!isAcknowledged) return inFlight.add(step);
    if (turn) ledger.costs.set(attempt.id, turn.costUsd);
    if (!wasLive) return;
    const wasKilled = end?.kind === "stopped" || end?.kind === "timed_out" || end?.code > 128;
    if (move) {
      ledger.bodyDone(attempt, move.text);
      itineraries.left(step, move);
    } else if (STOPS_MIDWAY.includes(reason) && turn?.costUsd > 0) {
      ledger.bodyUnfinished(attempt);
    } else if (!wasKilled) ledger.bodyFailed(attempt);
  }

  const reported = () => [...inFlight].filter(({ report }) => report);
  return {
    async prepare(isCalm) {
      for (const step of inFlight) if (!step.report) await run(step, isCalm);
    },
    forget: () => inFlight.clear(),
    actions: [[12, begin], [12, () => reported().length > 0 && finish(dice.pick(reported()))]],
    chores: () => [...reported().map((step) => () => finish(step)), begin, begin, begin],
  };
}
