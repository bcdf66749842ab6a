// The local executor of state runs, with no processes. It knows where each agent must turn up next.

import { getRun } from "../../core/engine/runs.ts";
import { beginNextStep } from "../../core/states/runner/begin.ts";
import { finishStep } from "../../core/states/runner/finish.ts";
import { INTERRUPTED } from "../../core/states/runner/step.ts";
import { createItineraries } from "./itineraries.ts";
import { randomMove } from "./workflows.ts";

const MAX_MOVES_PER_RUN = 25;
const STOPS_MIDWAY = ["bad_output", "cut_short", "usage_limit"];

export function createExecutor(world) {
  const { dice, clock, ledger, command, unique, randomCostUsd } = world;
  const itineraries = createItineraries(ledger);
  const inFlight = new Set();
  const movesByRun = new Map();
  let processGroup = 1;

  async function begin() {
    const { value: step } = await command("begin a state", (tx) => {
      const step = beginNextStep(tx, world.machine.engine, ++processGroup);
      return step && { ...step, rootId: getRun(tx.store, step.attempt.runId).rootId };
    });
    if (!step) return;
    inFlight.add(step);
    const { reminder, cutShort } = step.agent.progress ?? {};
    ledger.bodyStarted(step.attempt, step.rootId, Boolean(reminder || cutShort));
    itineraries.arrived(step);
  }

  function setback({ attempt }) {
    const reason = dice.pick(["exit", "exit", "timeout", undefined]);
    const setbacks = attempt.kind === "task" ? [{ kind: "script_failed", reason }] : [
      { kind: "turn_failed", reason: dice.pick(["timeout", "claude_error"]) },
      { kind: "bad_output", mayRemind: dice.chance(0.8) },
      { kind: "usage_limit", resetsAtMs: clock.nowMs() + 1000 },
      { kind: "cut_short" },
    ];
    const blocked = { kind: "blocked", reason: "validation_error" };
    return { message: "boom", ...dice.pick([...setbacks, ...setbacks, blocked, INTERRUPTED]) };
  }

  function reportOn(step, wantsToEnd) {
    const { runId, kind } = step.attempt;
    const moves = (movesByRun.get(runId) ?? 0) + 1;
    movesByRun.set(runId, moves);
    const move = wantsToEnd || moves > MAX_MOVES_PER_RUN
      ? { kind: "result", payload: unique("result") }
      : randomMove(dice, unique("text"));
    const conversation = { id: unique("conversation"), reportedCostUsd: 0, contextTokens: 1 };
    const outcome = wantsToEnd || dice.chance(0.75)
      ? { kind: "moved", move, entered: [] }
      : setback(step);
    const wasTurnedAway = outcome.kind === "usage_limit" && dice.chance(0.5);
    const turn = { costUsd: wasTurnedAway ? 0 : randomCostUsd(), conversation };
    return { outcome, turn: kind === "agent" ? turn : undefined };
  }

  async function finish(step, wantsToEnd) {
    const { attempt } = step;
    // A result that was paid for is offered until the store takes it.
    const { outcome, turn } = step.report ??= reportOn(step, wantsToEnd);
    const name = outcome.move?.rest?.kind ?? outcome.move?.kind ?? outcome.kind;
    inFlight.delete(step);
    const { isAcknowledged, value: wasLive } = await command(
      `finish ${attempt.stepKey} of ${attempt.runId}: ${name} ${outcome.reason ?? ""}`,
      (tx) => {
        const wasLive = getRun(tx.store, attempt.runId).status === "running" &&
          tx.store.attempts.statusOf.one(attempt).status === "started";
        finishStep(tx, step, step.report);
        return wasLive;
      },
    );
    if (!isAcknowledged) return inFlight.add(step);
    if (turn) ledger.costs.set(attempt.id, turn.costUsd);
    if (!wasLive) return;
    if (outcome.move) {
      ledger.bodyDone(attempt, outcome.move.payload);
      itineraries.left(step, outcome.move);
    } else if (STOPS_MIDWAY.includes(outcome.kind) && turn.costUsd > 0) {
      ledger.bodyUnfinished(attempt);
    } else if (outcome.kind !== "interrupted" && outcome.reason !== "timeout") {
      ledger.bodyFailed(attempt);
    }
  }

  return {
    inFlight,
    actions: [
      [12, begin],
      [12, () => inFlight.size > 0 && finish(dice.pick([...inFlight]), false)],
    ],
    chores: () => [...[...inFlight].map((step) => () => finish(step, true)), begin, begin, begin],
  };
}
