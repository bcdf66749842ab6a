import { chargeAttempt, completeAttempt, failAttempt } from "../../../engine/attempts.ts";
import type { Tx } from "../../../engine/engine.ts";
import type { Spending, TurnUsage } from "../../../worker/agents/backend.ts";
import type { JsonObject } from "../../../base/json.ts";
import {
  type Agent,
  agentIdOf,
  conversationOf,
  isProbingLimit,
  loadAgent,
  saveAgent,
} from "../agent.ts";
import { recordEvent } from "../events.ts";
import { applyAndSettle, situationOf } from "../interpreter/apply.ts";
import type { Change } from "../interpreter/change.ts";
import { adoptConversation, goOnIn, startOver } from "../interpreter/conversation.ts";
import { attemptsLeft, recoverFrom, type Setback } from "../interpreter/setback.ts";
import { transition } from "../interpreter/transition.ts";
import type { Move } from "../language/move.ts";
import { pinEntered } from "../pins.ts";
import { loadSettings } from "../settings.ts";
import { noteUsageLimit } from "../usage_limits.ts";
import { releaseHeldTurns } from "./budget.ts";
import type { Step, StepReport } from "./step.ts";

type Started = Pick<Step, "attempt" | "startedMs">;

/** Takes in what came of a step whose process is gone. */
export function finishStep(
  tx: Tx,
  step: Started,
  { outcome, events = [], turn, lastOutput }: StepReport,
): void {
  const { attempt } = step;
  const { store } = tx;
  const { runId } = attempt;
  const status = store.attempts.statusOf.get(attempt)?.status;
  if (status === undefined) return;
  store.attempts.forgetProcess.run(attempt);
  if (lastOutput && (status !== "started" || outcome.kind === "interrupted")) {
    store.attempts.keepLastOutput.run({ id: attempt.id, lastOutput: lastOutput.toWellFormed() });
    tx.announce(`amended:${runId}`);
  }
  if (attempt.kind === "agent") releaseHeldTurns(tx, runId);
  let agent = loadAgent(store, runId, agentIdOf(attempt.stepKey));
  if (turn) chargeTurn(tx, attempt, turn);
  if (outcome.kind === "usage_limit") {
    noteUsageLimit(tx, runId, loadSettings(store, runId), agent.place, outcome);
  }
  const wasRefused = outcome.kind === "usage_limit" && !turn?.costUsd;
  if (turn?.conversation && !(wasRefused && isProbingLimit(agent))) {
    agent = goOnIn(agent, turn.conversation);
  }
  // The run ended under the step. Only what it spent still counts.
  if (status !== "started") return saveAgent(store, runId, agent);

  for (const event of events) recordEvent(tx, runId, event);
  if (outcome.kind === "moved") {
    for (const scope of outcome.entered) pinEntered(store, runId, scope);
    return applyAndSettle(tx, runId, move(tx, step, agent, outcome.move, turn));
  }
  if (wasRefused || startsOver(outcome)) agent = startOver(agent);
  applyAndSettle(tx, runId, fail(tx, step, agent, outcome, turn?.costUsd));
}

export function chargeTurn(tx: Tx, attempt: Step["attempt"], spending: Spending): void {
  const { costUsd, isCostEstimated, pricedAs, usage } = spending;
  chargeAttempt(tx, attempt, {
    costUsd,
    isCostEstimated,
    pricedAs,
    usage: usage && wireUsage(usage),
  });
}

/** A turn that was killed, timed out or met a limit midway has done work, which its conversation holds. */
function startsOver(setback: Setback): boolean {
  return "reason" in setback && setback.reason !== "timeout";
}

function move(tx: Tx, step: Started, before: Agent, move: Move, turn: StepReport["turn"]): Change {
  const agent = { ...adoptConversation(before), mayHaveActed: undefined };
  const situation = situationOf(tx, step.attempt.runId, agent.id);
  const change = transition(agent, move, situation);
  if (change.agent.status === "paused") {
    const message = change.agent.error ?? "";
    return fail(tx, step, startOver(before), {
      kind: "blocked",
      reason: "validation_error",
      message,
    });
  }
  completeAttempt(tx, step.attempt, outputOf(move));
  change.events.unshift({
    kind: "state_completed",
    agent_id: agent.id,
    state_name: agent.place.state,
    cost_usd: turn?.costUsd ?? 0,
    total_cost_usd: situation.run.costUsd,
    session_id: conversationOf(agent)?.id ?? "",
    duration_ms: tx.nowMs - step.startedMs,
    input_tokens: turn?.usage ? allInputTokens(turn.usage) : null,
  });
  return change;
}

export function fail(
  tx: Tx,
  { attempt }: Pick<Step, "attempt">,
  agent: Agent,
  setback: Setback,
  spentUsd = 0,
): Change {
  const situation = situationOf(tx, attempt.runId, agent.id);
  const change = recoverFrom(agent, setback, spentUsd, situation);
  const goesOn = change.effects.some(({ kind }) => kind === "queue" || kind === "set_timer");
  failAttempt(tx, attempt, {
    status: "reason" in setback && setback.reason === "timeout" ? "timed_out" : "failed",
    error: { class: goesOn ? "retryable" : "fatal", message: setback.message },
    attemptsLeft: goesOn ? attemptsLeft(change.agent, situation) : 0,
  });
  return change;
}

/** The text that the state hands on. */
function outputOf(move: Move): string | undefined {
  if (move.kind === "result") return move.payload;
  if (move.kind === "ask") return move.ask.question;
  if (move.kind === "rest") return undefined;
  return (move.kind === "fork" ? move.next : move.to).input;
}

function allInputTokens(usage: TurnUsage): number {
  return usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
}

/** In the shape that workers report theirs in. */
function wireUsage(usage: TurnUsage): JsonObject {
  return {
    model: usage.model,
    input_tokens: allInputTokens(usage),
    output_tokens: usage.outputTokens,
    input_details: { cache_read: usage.cacheReadTokens, cache_write: usage.cacheWriteTokens },
  };
}
