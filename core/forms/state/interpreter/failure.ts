// What the engine's decision about a failed attempt means for its agent: a reminder, another try,
// a pause or the end of the run.

import type { StateEvent } from "../../../../protocol/state_events.ts";
import { rfc3339 } from "../../../base/clock.ts";
import type { AttemptFailure } from "../../../engine/attempts.ts";
import type { FormEvent } from "../../../engine/form.ts";
import { type Agent, startOver, type StateProgress } from "../agent.ts";
import { type Detail, type FailureReason, MAX_REMINDERS } from "../outcome.ts";
import { type Change, type DecisionContext, errorEvent, fatal, pause } from "./change.ts";

export function afterFailure(
  before: Agent,
  event: FormEvent<Detail> & { kind: "attempt_failed" },
  { run, nowMs }: DecisionContext,
): Change {
  const { attempt: { failures }, failure, error: { message }, decision, detail } = event;
  const { cause } = failure;
  // The engine's own refusals come with no reason.
  const reason = detail?.reason ??
    (cause === "over_budget" ? "budget" : cause === "usage_limit" ? "usage limit" : "prompt_error");
  const agent = detail && leavesNoWork(failure, reason) ? startOver(before) : before;
  const again = (progress: StateProgress, ...events: StateEvent[]): Change => ({
    agent: { ...agent, progress: { ...agent.progress, ...progress } },
    events,
    effects: [],
  });

  if (decision.kind === "outcome_unknown") return outcomeUnknown(agent, message);
  if (decision.kind !== "retry") {
    if (reason === "script_failed") return fatal(agent, reason, message);
    if (reason === "bad_output") return fatal({ ...agent, progress: undefined }, reason, message);
    if (cause === "usage_limit") {
      const resetTime = rfc3339(failure.limit?.resetsAtMs);
      const when = resetTime ? `after ${resetTime}` : "later";
      return pause(agent, reason, `usage limit: ${message}. Resume ${when}`);
    }
    const isRepeated = cause === "retryable" && failures > 1;
    return pause(
      agent,
      reason,
      isRepeated ? `failed ${failures} times in a row: ${message}` : message,
    );
  }

  if (cause === "retryable") {
    const retry = { count: failures, max: event.maxAttempts - 1 };
    return again({}, errorEvent(agent, reason, message, retry));
  }
  if (cause === "usage_limit") {
    // A turn that did some work before it met the limit continues from there.
    const progress = failure.work === "cut_off"
      ? { cutShort: true, limitWaits: 1 }
      : { limitWaits: (agent.progress?.limitWaits ?? 0) + 1 };
    return again(progress, {
      kind: "workflow_waiting",
      workflow_id: run.id,
      total_cost_usd: run.costUsd,
      paused_agent_count: 1,
      reset_time: rfc3339(failure.limit?.resetsAtMs),
      wait_seconds: ((decision.dueMs ?? nowMs) - nowMs) / 1000,
    });
  }
  if (reason !== "bad_output") {
    return again(cause === "unfinished" ? { cutShort: true, limitWaits: 0 } : {});
  }
  const count = (agent.progress?.reminder?.count ?? 0) + 1;
  return again(
    { reminder: { count, problem: message }, limitWaits: 0, cutShort: false },
    errorEvent(agent, reason, message, { count, max: MAX_REMINDERS }),
  );
}

/** A turn that was killed, timed out or stopped midway has done work, which its conversation holds. */
function leavesNoWork({ cause, isTimeout, work }: AttemptFailure, reason: FailureReason): boolean {
  if (cause === "usage_limit") return work !== "cut_off";
  return (cause === "retryable" || cause === "fatal") && !isTimeout && reason !== "bad_output";
}

export function outcomeUnknown(agent: Agent, why: string): Change {
  const error = `${why}. It is at_most_once, so its outcome is unknown. ` +
    "Check whether it had its effect; to run it again, resume or retry with --force" +
    ". To go on without it, name the next state with --goto STATE";
  return pause(agent, "outcome_unknown", error);
}
