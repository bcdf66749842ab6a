// An attempt's life, the same for every form:
//
//   queueAttempt -> pending -> (queue.ts) leased, started -> (leases.ts) succeed or fail
//   waits.ts     -> waiting -> succeed or fail
//
// Each ending is journalled here, and then the run's form is told, to decide what comes next.

import { RaylineError } from "../base/errors.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type {
  Attempt,
  AttemptEnd,
  AttemptRef,
  Executor,
  NewAttempt,
  StepError,
} from "../store/attempts.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { UsageLimit } from "./admission.ts";
import { awaitsPermission } from "./asks/permissions.ts";
import { payersOf } from "./charges.ts";
import type { Tx } from "./engine.ts";
import { type Reopening, rulesOf, tellForm } from "./form.ts";
import { nextSeq, record } from "./journal.ts";
import { enterAttempt, releasePlaces } from "./limits/places.ts";
import { decideRetry, type RetryDecision } from "./retry.ts";
import { getRun, runValue, takesSteps } from "./runs.ts";
import { setTimer } from "./timers.ts";

export interface AttemptFailure {
  /**
   * - `retryable` counts against the step's attempts, and is retried after a backoff.
   * - `fatal` and `over_budget` are not retried.
   * - `unfinished`: the step got somewhere and needs another attempt. Its count starts again.
   * - `interrupted`, `lost` (its worker went silent), `unservable` and `usage_limit` are not the
   *   step's fault, and cost it no attempt.
   */
  cause:
    | "retryable"
    | "fatal"
    | "over_budget"
    | "unfinished"
    | "interrupted"
    | "lost"
    | "unservable"
    | "usage_limit";
  /** With no class, it gets `retryable` or `fatal` by whether a retry follows. */
  error: Omit<StepError, "class"> & { class?: string };
  isTimeout?: boolean;
  /**
   * For an `at_most_once` step: `none` had no effect, `kept` stopped at a known point and may
   * continue from there, and `cut_off` has an unknown outcome.
   */
  work: "none" | "kept" | "cut_off";
  /** For a turn that was interrupted: its worker lived to store its conversation and files. */
  hasSavedWork?: boolean;
  /** For the cause `usage_limit`. */
  limit?: UsageLimit;
}

/** A failure, with the engine's decision on whether to retry. */
export interface Failed {
  failure: AttemptFailure;
  error: StepError;
  decision: RetryDecision;
  maxAttempts: number;
}

/** How a worker's report ended an attempt. */
type Reported = { isEndedByLease: true; detail: unknown };

/** Writes the step's next attempt: pending if it has an executor, and else waiting. */
export function queueAttempt(
  tx: Tx,
  fields: NewAttempt & { spanId?: string; createdMs?: number },
): number {
  const { store, nowMs } = tx;
  const run = getRun(store, fields.runId);
  const { project, definitionId, definitionVersion, ordinal: runOrdinal } = run;
  const id = store.attempts.add.insert({
    project,
    definitionId,
    definitionVersion,
    runOrdinal,
    firstSeq: nextSeq(store, run.id),
    nowMs: fields.createdMs ?? nowMs,
    ...fields,
    spanId: fields.spanId ?? tx.random.hex(16),
  });
  if (fields.executor && (fields.blockedBy || enterAttempt(tx, id))) {
    announceWork(tx, run, fields.executor);
  }
  return id;
}

export function announceWork(tx: Tx, run: Run, executor: Executor): void {
  if (executor === "local") tx.announce("local_work");
  else if (executor === "worker") tx.waitingClaims.noteWork(run);
}

export function skipStep(tx: Tx, step: NewAttempt): void {
  endAttempt(tx, { id: queueAttempt(tx, step), runId: step.runId }, { status: "skipped" });
  record(tx, step.runId, { kind: "step_skipped", payload: { step_key: step.stepKey } });
}

export function inputOf(store: Store, attempt: Attempt): Json | undefined {
  return attempt.takesRunInput ? runValue(store, attempt.runId, "input") : attempt.input;
}

/** The caller journals the ending, as the run's next row. */
export function endAttempt(
  tx: Tx,
  { id, runId }: Pick<Attempt, "id" | "runId">,
  end: AttemptEnd,
): void {
  const { store, nowMs } = tx;
  store.attempts.end.run({ id, lastSeq: nextSeq(store, runId), nowMs, ...end });
  releasePlaces(tx, { runId, attemptId: id });
}

/** Marks a worker's step as succeeded. The caller tells the form, unless it is the form. */
export function completeAttempt(
  tx: Tx,
  attempt: AttemptRef,
  end: Pick<AttemptEnd, "output" | "isEndedByLease">,
): void {
  const { store } = tx;
  endAttempt(tx, attempt, { status: "succeeded", ...end });
  store.timers.deleteOfStep.run(attempt);
  if (attempt.kind === "function") return;
  for (const { id } of payersOf(store, attempt.runId)) store.runs.countStep.run({ id });
  timeStep(tx, attempt);
  recordStep(tx, attempt, "step_finished");
}

/** Marks the attempt as failed, decides on a retry, and tells the form. Gives the attempts left. */
export function failAttempt(
  tx: Tx,
  before: AttemptRef,
  failure: AttemptFailure,
  reported?: Reported,
): number {
  const { store } = tx;
  const { runId, stepKey } = before;
  const { cause, work } = failure;
  const rules = rulesOf(tx, before);
  const isCounted = cause === "retryable" || cause === "fatal";
  const failures = cause === "unfinished" ? 0 : before.failures + (isCounted ? 1 : 0);
  const attempt = { ...before, failures, mayHaveActed: before.mayHaveActed && work !== "none" };
  const decision = decideRetry(tx, attempt, failure, rules);
  const goesOn = decision.kind === "retry";
  const error = { class: goesOn ? "retryable" : "fatal", ...failure.error };

  endAttempt(tx, attempt, {
    status: failure.isTimeout ? "timed_out" : "failed",
    error,
    failures,
    mayHaveActed: attempt.mayHaveActed,
    isFinal: decision.kind === "final",
    isEndedByLease: reported?.isEndedByLease,
  });
  store.timers.deleteOfStep.run(attempt);
  if (attempt.kind !== "function") timeStep(tx, attempt);
  // A worker that reports a fatal error is still told how many attempts were unused.
  const isCountShown = goesOn || (decision.kind === "final" && failure.error.class !== undefined);
  const attemptsLeft = isCountShown ? rules.maxAttempts - failures : 0;
  recordFailure(tx, attempt, error, attemptsLeft);

  if (goesOn && decision.dueMs !== undefined) {
    const kind = cause === "usage_limit" ? cause : "retry";
    setTimer(tx, { runId, stepKey, kind, dueMs: decision.dueMs });
  }
  const { maxAttempts } = rules;
  const failed = { failure, error, decision, maxAttempts };
  tellForm(tx, runId, { kind: "attempt_failed", attempt, detail: reported?.detail, ...failed });
  // The form may have ended the run just now.
  const isDue = goesOn && decision.dueMs === undefined && takesSteps(getRun(store, runId));
  if (isDue && !awaitsPermission(store, attempt)) {
    tellForm(tx, runId, { kind: "retry_due", attempt });
  }
  return attemptsLeft;
}

/** Whether a person's retry may run the step again. `last` is its latest attempt. */
export function mayRepeat(
  last: Pick<Attempt, "stepKey" | "mayHaveActed" | "agentId"> | undefined,
  { unknownOutcome }: Reopening,
): boolean {
  if (!last?.mayHaveActed || unknownOutcome === "repeat") return true;
  if (unknownOutcome === "hold") return false;
  throw new RaylineError({
    code: "conflict",
    message: `Step "${last.stepKey}" is at_most_once and had started, so its outcome is unknown`,
    hint: "Check whether it had its effect. To run it again, retry with --force" +
      (last.agentId === undefined
        ? ". To go on without it, retry with --output-json JSON"
        : ". To go on without it, retry with --goto STATE or --output-json JSON"),
    details: { reason: "outcome_unknown", step_key: last.stepKey },
  });
}

function timeStep(
  { stepTimesMs, nowMs }: Tx,
  { leasedMs, startedMs = leasedMs }: Pick<Attempt, "leasedMs" | "startedMs">,
): void {
  if (startedMs !== undefined) stepTimesMs.push(nowMs - startedMs);
}

type JournalledStep =
  & Pick<AttemptRef, "runId" | "stepKey" | "attempt">
  & Partial<Pick<AttemptRef, "kind">>;

export function recordFailure(
  tx: Tx,
  step: JournalledStep,
  error: StepError,
  attemptsLeft: number,
): void {
  recordStep(tx, step, "step_failed", {
    class: error.class,
    message: error.message,
    attempts_left: attemptsLeft,
  });
}

/** A code run's function has no journal rows. Only its steps do. */
export function recordStep(tx: Tx, step: JournalledStep, kind: string, more?: JsonObject): void {
  if (step.kind === "function") return;
  record(tx, step.runId, {
    kind,
    payload: { step_key: step.stepKey, attempt: step.attempt, ...more },
  });
}
