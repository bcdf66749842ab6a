import { rfc3339 } from "../../../base/clock.ts";
import { startAttempt } from "../../../engine/attempts.ts";
import { enforceCeilings } from "../../../engine/ceilings.ts";
import type { Engine, Tx } from "../../../engine/engine.ts";
import { getRun } from "../../../engine/runs.ts";
import type { Attempt } from "../../../store/attempts.ts";
import type { Run } from "../../../store/runs.ts";
import {
  type Agent,
  agentIdOf,
  conversationOf,
  historyOf,
  isAtScript,
  loadAgent,
  saveAgent,
} from "../agent.ts";
import { recordEvent } from "../events.ts";
import { applyAndSettle } from "../interpreter/apply.ts";
import type { Setback } from "../interpreter/setback.ts";
import { loadSettings, type Settings } from "../settings.ts";
import { usageLimitAt } from "../usage_limits.ts";
import { shareOf } from "./budget.ts";
import { fail } from "./finish.ts";
import type { Step } from "./step.ts";

/** Starts the next queued state, in the process group that is reserved for it. */
export function beginNextStep(
  tx: Tx,
  engine: Engine,
  processGroup: number | undefined,
): Step | undefined {
  for (let id; (id = engine.localQueue.take()) !== undefined;) {
    const step = begin(tx, tx.store.attempts.byId.one({ id }), processGroup);
    if (step) return step;
  }
}

function begin(tx: Tx, attempt: Attempt, processGroup: number | undefined): Step | undefined {
  const { store, nowMs } = tx;
  const run = getRun(store, attempt.runId);
  if (enforceCeilings(tx, run)) return undefined;
  const agent = loadAgent(store, run.id, agentIdOf(attempt.stepKey));
  const settings = loadSettings(store, run.id);
  const obstacle = isAtScript(agent) ? undefined : obstacleToTurn(tx, run, agent, settings);
  if (obstacle) return void applyAndSettle(tx, run.id, fail(tx, { attempt }, agent, obstacle));
  const share = isAtScript(agent) ? undefined : shareOf(store, run);
  if (share === "later") return void store.attempts.hold.run(attempt);
  if (share) store.attempts.handOut.run({ id: attempt.id, maxCostUsd: share });
  if (attempt.effect === "at_most_once") {
    saveAgent(store, run.id, Object.assign(agent, { mayHaveActed: true }));
  }
  startAttempt(tx, attempt, processGroup);
  announceStart(tx, run.id, agent);
  return {
    attempt: { ...attempt, startedMs: nowMs },
    agent,
    settings,
    startedMs: nowMs,
    traceparent: `00-${run.traceId}-${attempt.spanId}-01`,
    maxCostUsd: share,
  };
}

function obstacleToTurn(
  tx: Tx,
  run: Run,
  agent: Agent,
  settings: Settings,
): Setback | undefined {
  const { costUsd, maxCostUsd = Infinity } = run;
  if (costUsd > maxCostUsd) {
    const message = `budget exceeded: $${
      costUsd.toFixed(4)
    } spent of $${maxCostUsd}. Resume with a higher --budget`;
    return { kind: "blocked", reason: "budget", message };
  }
  const limit = usageLimitAt(tx, run.id, settings, agent.place);
  if (!limit) return undefined;
  const reset = limit.resetsAtMs ? ` that resets at ${rfc3339(limit.resetsAtMs)}` : "";
  return { kind: "usage_limit", ...limit, message: `another turn met a limit${reset}` };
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
