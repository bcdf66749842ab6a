import { failAttempt, nextLocalAttemptId, startAttempt } from "../../engine/attempts.ts";
import type { Engine, Tx } from "../../engine/engine.ts";
import { getRun } from "../../engine/runs.ts";
import type { Attempt } from "../../store/attempts.ts";
import {
  type Agent,
  agentIdOf,
  conversationOf,
  historyOf,
  isAtScript,
  loadAgent,
} from "../agent.ts";
import { recordEvent } from "../events.ts";
import { applyAndSettle } from "../interpreter/apply.ts";
import { pause } from "../interpreter/change.ts";
import { loadSettings } from "../settings.ts";
import type { Step } from "./step.ts";

/** Starts the oldest queued state, in the process group that is reserved for it. */
export function beginNextStep(
  tx: Tx,
  engine: Engine,
  processGroup: number | undefined,
): Step | undefined {
  for (let id; (id = nextLocalAttemptId(engine)) !== undefined;) {
    const step = begin(tx, tx.store.attempts.byId.one({ id }), processGroup);
    if (step) return step;
  }
}

function begin(tx: Tx, attempt: Attempt, processGroup: number | undefined): Step | undefined {
  const { runId } = attempt;
  const agent = loadAgent(tx.store, runId, agentIdOf(attempt.stepKey));
  const { costUsd, traceId, maxCostUsd: budgetUsd } = getRun(tx.store, runId);
  const mustPay = budgetUsd !== undefined && !isAtScript(agent);
  if (mustPay && costUsd > budgetUsd) {
    const message = `budget exceeded: $${costUsd.toFixed(4)} spent of $${budgetUsd}. ` +
      "Resume with a higher --budget";
    failAttempt(tx, attempt, {
      status: "failed",
      error: { class: "fatal", message },
      attemptsLeft: 0,
    });
    applyAndSettle(tx, runId, pause(agent, "budget", message));
    return undefined;
  }
  startAttempt(tx, attempt, processGroup);
  announceStart(tx, runId, agent);
  return {
    attempt,
    agent,
    settings: loadSettings(tx.store, runId),
    startedMs: tx.nowMs,
    traceparent: `00-${traceId}-${attempt.spanId}-01`,
    maxCostUsd: mustPay ? shareOf(tx, runId, budgetUsd - costUsd) : undefined,
  };
}

/** Every working agent may be spending at once, so none is handed all that is left. */
function shareOf({ store }: Tx, runId: string, leftUsd: number): number {
  const { count } = store.agents.countWithStatus.one({ runId, status: "working" });
  // A total that only equals the budget still allows a turn, and the CLI refuses a cap of zero.
  return Math.max(Number((leftUsd / count).toFixed(6)), 0.000001);
}

function announceStart(tx: Tx, runId: string, agent: Agent): void {
  const state = { agent_id: agent.id, state_name: agent.place.state };
  if (isAtScript(agent)) {
    return recordEvent(tx, runId, { kind: "state_started", ...state, state_type: "script" });
  }
  const reminders = agent.progress?.reminder?.count ?? 0;
  if (reminders === 0) {
    recordEvent(tx, runId, { kind: "state_started", ...state, state_type: "markdown" });
  }
  recordEvent(tx, runId, {
    kind: "claude_invocation_started",
    ...state,
    session_id: conversationOf(agent)?.id ?? "",
    is_fork: historyOf(agent).kind.startsWith("branch"),
    is_reminder: reminders > 0,
    reminder_attempt: reminders,
  });
}
