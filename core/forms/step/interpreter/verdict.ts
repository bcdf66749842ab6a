import { mayHaveActed } from "../../../engine/attempts.ts";
import type { Tuning } from "../../../engine/engine.ts";
import type { WorkFailure } from "../../../engine/form.ts";
import { retryDelayMs } from "../../../engine/retry.ts";
import type { Attempt } from "../../../store/attempts.ts";
import type { LeasedAttempt } from "../../../store/leases.ts";
import type { Task } from "../language/body.ts";

/** A step that stays unservable is offered less often after this many tries, as each costs a row. */
const PROMPT_OFFERS = 100;
const LEASES_BETWEEN_LATE_OFFERS = 20;

export type Verdict =
  & { failures: number }
  & (
    | { kind: "again"; delayMs: number }
    | { kind: "final" }
    /** The body may or may not have had its effect, and must not have it twice. */
    | { kind: "unknown" }
  );

/** What follows a failed attempt. Only the step's own failures count against its retries. */
export function verdictOn(
  task: Task,
  attempt: LeasedAttempt,
  { cause, error }: WorkFailure,
  tuning: Tuning,
): Verdict {
  const uncounted = { failures: attempt.failures };
  if (cause === "abandoned") {
    return mayHaveActed(attempt)
      ? { ...uncounted, kind: "unknown" }
      : { ...uncounted, kind: "again", delayMs: 0 };
  }
  if (error.class === "unservable") {
    const leases = attempt.attempt < PROMPT_OFFERS ? 1 : LEASES_BETWEEN_LATE_OFFERS;
    return { ...uncounted, kind: "again", delayMs: leases * tuning.leaseTtlMs };
  }
  const failures = attempt.failures + 1;
  const mayRetry = error.class === "retryable" && !(cause === "timed_out" && mayHaveActed(attempt));
  if (!mayRetry || failures >= task.retry.max_attempts) return { failures, kind: "final" };
  const delayMs = Math.max(retryDelayMs(task.retry, failures), error.retry_after_ms ?? 0);
  return { failures, kind: "again", delayMs };
}

/** Whether a retry of the run leaves the step alone. A failure that was passed over counts. */
export function isFinished(task: Task, last: Attempt, tuning: Tuning): boolean {
  if (!last.error) return true;
  if (task.on_error === "fail_run" || !(last.isEndedByLease || last.status === "timed_out")) {
    return false;
  }
  const cause = last.isEndedByLease ? "reported" : "timed_out";
  const before = { ...last, failures: last.failures - 1 };
  return verdictOn(task, before, { cause, error: last.error }, tuning).kind === "final";
}
