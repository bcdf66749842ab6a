// What a worker can do with a lease, and what becomes of one that it lets lapse.

import { RaylineError } from "../base/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../base/json.ts";
import { MAX_BODY_BYTES, MiB } from "../base/limits.ts";
import type { StepError } from "../store/attempts.ts";
import type { LeasedAttempt } from "../store/leases.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { RunTimer } from "../store/timers.ts";
import { chargeAttempt, completeAttempt, type Spend, startAttempt } from "./attempts.ts";
import type { Tx } from "./engine.ts";
import { formOf, type WorkFailure } from "./form.ts";
import { getRun, runValue } from "./runs.ts";
import { setTimer } from "./timers.ts";

const CONFLICTS = {
  run_terminal: "The run has ended",
  fenced: "This attempt is over, and the step is no longer this lease's",
  already_applied: "This lease has already ended its attempt",
  not_started: "An at_most_once step must be started before it is completed or failed",
};

export function attemptOfLease(store: Store, leaseId: string): LeasedAttempt {
  const [, id, token] = /^lse_(\d{1,15})_(\w+)$/.exec(leaseId) ?? [];
  const attempt = token && store.leases.byToken.get({ id: Number(id), token });
  if (attempt) return attempt;
  throw new RaylineError({ code: "not_found", message: `lease "${leaseId}" not found` });
}

/** A heartbeat, or with `starts` the worker's word that the body is about to run. */
export function renewLease(
  tx: Tx,
  attempt: LeasedAttempt,
  starts: boolean,
): { expiresMs: number; reclaimed: boolean } {
  checkHeld(tx, attempt, false);
  const { id, runId, stepKey } = attempt;
  const untilMs = tx.nowMs + tx.tuning.leaseTtlMs;
  const reclaimed = attempt.status === "orphaned";
  if (starts && attempt.startedMs === undefined) startAttempt(tx, attempt);
  tx.store.leases.renew.run({ id, untilMs });
  if (reclaimed) tx.store.timers.delete.run({ runId, stepKey, kind: "reclaim" });
  setTimer(tx, { runId, stepKey, kind: "lease_expiry", dueMs: untilMs });
  return { expiresMs: untilMs, reclaimed };
}

export function completeLease(
  tx: Tx,
  attempt: LeasedAttempt,
  done: { output?: Json; state?: JsonObject; spend?: Spend },
): void {
  const run = checkHeld(tx, attempt, true);
  if (done.state) mergeState(tx.store, run.id, done.state);
  if (done.spend) chargeAttempt(tx, attempt, done.spend);
  completeAttempt(tx, attempt, done.output, true);
  formOf(tx, run).workDone?.(tx, run, attempt, done.output);
}

export function failLease(
  tx: Tx,
  attempt: LeasedAttempt,
  error: StepError,
  spend: Spend | undefined,
): void {
  const run = checkHeld(tx, attempt, true);
  if (spend) chargeAttempt(tx, attempt, spend);
  formOf(tx, run).workFailed?.(tx, run, attempt, { cause: "reported", error });
}

/** A report that comes after a timeout, a lapse or a cancel is refused. What it spent counts, once. */
export function chargeLate(tx: Tx, attempt: LeasedAttempt, spend: Spend): void {
  const isOver = attempt.endedMs !== undefined || isPastDeadline(tx, attempt);
  if (isOver && !attempt.isEndedByLease && attempt.usage === undefined) {
    chargeAttempt(tx, attempt, spend);
  }
}

/**
 * A completion is refused too once its run has failed, as when another item of a fan-out failed
 * first. But the work is done, so it is kept for a retry of the run.
 */
export function keepLateResult(
  tx: Tx,
  attempt: LeasedAttempt,
  { output, state }: { output?: Json; state?: JsonObject },
): void {
  const { store } = tx;
  const { status } = getRun(store, getRun(store, attempt.runId).rootId);
  if (status !== "failed" && status !== "timed_out") return;
  const { id, error, isEndedByLease, lateResult } = store.attempts.latestOfStep.one(attempt);
  const wasEndedByRun = id === attempt.id && error?.class === "cancelled" && !isEndedByLease;
  if (!wasEndedByRun || lateResult || isPastDeadline(tx, attempt) || mustStart(attempt)) return;
  if (state) mergeState(store, attempt.runId, state);
  store.attempts.keepLateResult.run({ id, lateResult: { output } });
}

export function leaseTimerFired(tx: Tx, { runId, stepKey, kind }: RunTimer): void {
  const attempt = tx.store.attempts.latestOfStep.one({ runId, stepKey });
  if (kind === "lease_expiry") {
    // Counted from now, so that a worker has its chance after the daemon was down.
    const untilMs = tx.nowMs + tx.tuning.leaseTtlMs;
    tx.store.leases.orphan.run({ id: attempt.id, untilMs, nowMs: tx.nowMs });
    return setTimer(tx, { runId, stepKey, kind: "reclaim", dueMs: untilMs });
  }
  const dueMs = kind === "reclaim"
    ? tx.outages.extend(attempt.orphanedMs ?? 0, attempt.reclaimUntilMs ?? 0)
    : deadlineOf(tx, attempt);
  if (dueMs > tx.nowMs) return setTimer(tx, { runId, stepKey, kind, dueMs });
  const failure: WorkFailure = kind === "reclaim"
    ? {
      cause: "abandoned",
      error: {
        class: "retryable",
        message: `worker "${attempt.leaseOwner}" went silent and its lease expired`,
      },
    }
    : {
      cause: "timed_out",
      error: { class: "retryable", message: `step_timeout_ms (${attempt.timeoutMs}) was reached` },
    };
  const run = getRun(tx.store, runId);
  formOf(tx, run).workFailed?.(tx, run, attempt, failure);
}

function checkHeld(tx: Tx, attempt: LeasedAttempt, isEnding: boolean): Run {
  const run = getRun(tx.store, attempt.runId);
  const reason = conflictOf(tx, run, attempt, isEnding);
  if (!reason) return run;
  throw new RaylineError({
    code: "conflict",
    message: CONFLICTS[reason],
    details: {
      reason,
      attempt: attempt.attempt,
      attempt_status: attempt.status,
      run_status: run.status,
    },
  });
}

/** The step's deadline, put off for the time in which its result could not reach us. */
function deadlineOf(tx: Tx, { leasedMs = Infinity, deadlineMs = 0 }: LeasedAttempt): number {
  return tx.outages.extend(leasedMs, deadlineMs);
}

function isPastDeadline(tx: Tx, attempt: LeasedAttempt): boolean {
  return (attempt.deadlineMs ?? Infinity) <= tx.nowMs && deadlineOf(tx, attempt) <= tx.nowMs;
}

function conflictOf(tx: Tx, run: Run, attempt: LeasedAttempt, isEnding: boolean) {
  if (run.status !== "running") return "run_terminal";
  if (attempt.endedMs !== undefined) {
    const isLatest = tx.store.attempts.latestOfStep.one(attempt).id === attempt.id;
    return isLatest && attempt.isEndedByLease ? "already_applied" : "fenced";
  }
  // Timers fire late. A worker that gives up at the deadline must not earn a retry by being first.
  if (isPastDeadline(tx, attempt)) return "fenced";
  return isEnding && mustStart(attempt) ? "not_started" : undefined;
}

function mustStart({ effect, startedMs }: LeasedAttempt): boolean {
  return effect === "at_most_once" && startedMs === undefined;
}

function mergeState(store: Store, runId: string, changes: JsonObject): void {
  if (Object.keys(changes).length === 0) return;
  const before = runValue(store, runId, "state");
  const value = { ...isJsonObject(before) && before, ...changes };
  if (JSON.stringify(value).length > MAX_BODY_BYTES) {
    throw new RaylineError({
      code: "payload_too_large",
      message: `The run's state would pass ${MAX_BODY_BYTES / MiB} MiB`,
      hint: "Keep large data elsewhere, and its address in the state",
      details: { field: "state" },
    });
  }
  store.runValues.set.run({ runId, name: "state", value });
}
