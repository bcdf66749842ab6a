// What a worker can do with a lease, and what happens when one expires.

import type { HandlerResult } from "../../protocol/requests/leases.ts";
import { RaylineError } from "../base/errors.ts";
import { isJsonObject, type JsonObject, toStorable } from "../base/json.ts";
import { MAX_BODY_BYTES, MiB } from "../base/limits.ts";
import type { AttemptRef } from "../store/attempts.ts";
import type { LeasedAttempt } from "../store/leases.ts";
import type { Store } from "../store/store.ts";
import type { RunTimer } from "../store/timers.ts";
import type { Progress, Report } from "../worker/work_source.ts";
import { noteUsageLimit, releaseTurn } from "./admission.ts";
import { endRequests } from "./asks/permissions.ts";
import { type AttemptFailure, completeAttempt, failAttempt, recordStep } from "./attempts.ts";
import { chargeAttempt } from "./charges.ts";
import { saveCheckpoint } from "./checkpoints.ts";
import { startCleanupWhenReady } from "./endings.ts";
import type { Engine, Tx } from "./engine.ts";
import { type Outcome, tellForm } from "./form.ts";
import { record } from "./journal.ts";
import { forgetDelivered, noteDelivery } from "./messages.ts";
import { getRun, runValue } from "./runs.ts";
import { addSecrets } from "./secrets.ts";
import { setTimer } from "./timers.ts";

const CONFLICTS = {
  run_terminal: "The run has ended",
  fenced: "This attempt is over, and the step is no longer this lease's",
  already_applied: "This lease has already ended its attempt",
  not_started: "An at_most_once step must be started before it is completed or failed",
};

/** A report that has been interpreted and priced, which a command cannot do. */
export interface ReadyReport extends Pick<Report, "leaseId" | "spend"> {
  outcome: Outcome;
  /** The end of what the step printed. It is stored only if the step was cut off. */
  lastOutput?: string;
}

/** `refusal` says why a report could not end its attempt. */
export type Ack = { runId: string; attemptsLeft?: number; refusal?: RaylineError };

type Now = Pick<Tx, "store" | "outages" | "nowMs">;

export function leaseIdOf(attemptId: number, token: string): string {
  return `lse_${attemptId}_${token}`;
}

export function findLease(store: Store, leaseId: string): LeasedAttempt | undefined {
  const [, id, token] = /^lse_(\d{1,15})_(\w+)$/.exec(leaseId) ?? [];
  const attempt = token ? store.leases.byId.get({ id: Number(id) }) : undefined;
  return attempt?.leaseToken === token ? attempt : undefined;
}

export function attemptOfLease(store: Store, leaseId: string): LeasedAttempt {
  const attempt = findLease(store, leaseId);
  if (attempt) return attempt;
  throw new RaylineError({ code: "not_found", message: `lease "${leaseId}" not found` });
}

/** Throws if the lease no longer holds its attempt. */
export function checkHeld({ store, outages, clock }: Engine, leaseId: string): void {
  const now = { store, outages, nowMs: clock.nowMs() };
  const refusal = conflictOf(now, attemptOfLease(store, leaseId), false);
  if (refusal) throw refusal;
}

export function announceStart(tx: Tx, attempt: AttemptRef): void {
  recordStep(tx, attempt, "step_started");
  tellForm(tx, attempt.runId, { kind: "attempt_started", attempt });
}

/** A heartbeat, or with `starts` the worker's notice that the step is about to run. */
export function renewLease(
  tx: Tx,
  attempt: LeasedAttempt,
  starts: boolean,
): { expiresMs: number; reclaimed: boolean } {
  const refusal = conflictOf(tx, attempt, false);
  if (refusal) throw refusal;
  const { store, nowMs } = tx;
  const { id, runId, stepKey } = attempt;
  const untilMs = nowMs + tx.config.leaseTtlMs;
  const reclaimed = attempt.status === "orphaned";
  if (starts && attempt.startedMs === undefined) {
    store.leases.start.run({ id, nowMs });
    announceStart(tx, attempt);
  }
  store.leases.renew.run({ id, untilMs });
  if (reclaimed) store.timers.delete.run({ runId, stepKey, kind: "reclaim" });
  setTimer(tx, { runId, stepKey, kind: "lease_expiry", dueMs: untilMs });
  return { expiresMs: untilMs, reclaimed };
}

/** Does nothing once the attempt is over. */
export function takeProgress(tx: Tx, leaseId: string, events: Progress[]): void {
  for (const progress of events) {
    const attempt = findLease(tx.store, leaseId);
    if (attempt?.status !== "started") return;
    if (progress.kind === "spend") chargeAttempt(tx, attempt, progress.spend);
    if (progress.kind === "secrets") addSecrets(tx.store, attempt.runId, progress.fingerprints);
    if (progress.kind === "delivered") noteDelivery(tx, attempt, progress.id);
    tellForm(tx, attempt.runId, { kind: "progress", attempt, progress });
  }
}

/** What a result from one of the user's workers means. */
export function outcomeOf(result: HandlerResult): Outcome<never> {
  if (!("error" in result)) return result;
  const { error } = result;
  const cause = error.class === "retryable" || error.class === "unservable" ? error.class : "fatal";
  return { failure: { cause, error, work: "none" } };
}

/** The one way in which a worker ends an attempt. */
export function takeReport(tx: Tx, report: ReadyReport): Ack {
  const { store } = tx;
  const { outcome, spend, lastOutput } = report;
  const { failure, detail } = outcome;
  const attempt = attemptOfLease(store, report.leaseId);
  const { id, runId } = attempt;
  const refusal = conflictOf(tx, attempt, true);
  // A `ray worker` has sent this twice, or was given up for lost. Only what it spent counts.
  if (attempt.queue && attempt.processGroup === undefined) {
    if (spend && !attempt.isEndedByLease) chargeAttempt(tx, attempt, spend);
    return { runId, refusal };
  }
  releaseProcess(tx, attempt);
  if (lastOutput && (refusal || failure?.cause === "interrupted")) {
    store.attempts.keepLastOutput.run({ id, lastOutput: toStorable(lastOutput) });
    tx.announce(`amended:${runId}`);
  }
  if (refusal) {
    takeLateReport(tx, attempt, report);
    return { runId, refusal };
  }

  if (outcome.isPartial) {
    tellForm(tx, runId, { kind: "reported", attempt, detail });
    return { runId };
  }
  if (spend) chargeAttempt(tx, attempt, spend);
  for (const entry of outcome.entries ?? []) record(tx, runId, entry);
  const instead = endTurn(tx, attempt, failure);
  if (failure) {
    if (failure.limit) noteUsageLimit(tx, attempt, failure.limit);
    return {
      runId,
      attemptsLeft: failAttempt(tx, attempt, instead ?? failure, { isEndedByLease: true, detail }),
    };
  }
  const { output, state } = outcome;
  mergeState(store, attempt, state);
  completeAttempt(tx, attempt, { output, isEndedByLease: true });
  tellForm(tx, runId, { kind: "attempt_succeeded", attempt, output, detail });
  return { runId };
}

/** For a `ray worker` or a former leader that has been silent for so long that its steps are dead. */
export function loseLeasesOf(tx: Tx, workerId: string): void {
  for (const { id, leaseToken } of tx.store.queue.heldBy.all({ workerId })) {
    loseLease(tx, leaseIdOf(id, leaseToken));
  }
}

export function loseLease(tx: Tx, leaseId: string): void {
  const attempt = attemptOfLease(tx.store, leaseId);
  releaseProcess(tx, attempt);
  if (attempt.endedMs !== undefined) return;
  const failure: AttemptFailure = {
    cause: "lost",
    error: { message: wentSilent(attempt) },
    work: "cut_off",
  };
  failAttempt(tx, attempt, endTurn(tx, attempt, failure) ?? failure);
}

function wentSilent({ leaseOwner }: LeasedAttempt): string {
  return `worker "${leaseOwner}" went silent and its lease expired`;
}

/** Settles a local turn's requests and messages. Gives the failure to record in place of its own. */
function endTurn(
  tx: Tx,
  attempt: LeasedAttempt,
  failure?: AttemptFailure,
): AttemptFailure | undefined {
  if (attempt.kind !== "agent" || attempt.processGroup === undefined) return undefined;
  const instead = endRequests(tx, attempt, failure);
  if (!failure || (instead ?? failure).cause === "unfinished") forgetDelivered(tx, attempt);
  return instead;
}

export function releaseProcess(tx: Tx, attempt: LeasedAttempt): void {
  if (attempt.processGroup === undefined) return;
  tx.store.leases.forgetProcess.run(attempt);
  if (attempt.kind === "agent") releaseTurn(tx, attempt.runId);
  // A step for another machine may be waiting for this worktree.
  else if (attempt.filesOwner !== undefined) tx.announce("local_work");
  if (getRun(tx.store, attempt.runId).ending) startCleanupWhenReady(tx, attempt.runId);
}

/** A report after a timeout, an expiry or the run's end is refused, but its cost and result are kept. */
function takeLateReport(tx: Tx, attempt: LeasedAttempt, { outcome, spend }: ReadyReport): void {
  const { store } = tx;
  const { id, runId } = attempt;
  const isOver = attempt.endedMs !== undefined || isPastDeadline(tx, attempt);
  if (!isOver || attempt.isEndedByLease) return;
  // Charge only once, except that a local turn's total replaces the cost it streamed.
  const isFirstReport = attempt.usage === undefined || attempt.processGroup !== undefined;
  if (spend && isFirstReport) chargeAttempt(tx, attempt, spend);
  tellForm(tx, runId, { kind: "reported_late", attempt, detail: outcome.detail });

  // Where another step failed the run first, a retry of the run takes this result.
  const root = getRun(store, getRun(store, runId).rootId);
  const { status } = root.ending ?? root;
  if (outcome.isPartial || outcome.failure || (status !== "failed" && status !== "timed_out")) {
    return;
  }
  const latest = store.attempts.latestOfStep.one(attempt);
  const wasEndedByRun = latest.id === id && latest.error?.class === "cancelled";
  if (!wasEndedByRun || latest.lateResult || isPastDeadline(tx, attempt) || mustStart(attempt)) {
    return;
  }
  mergeState(store, attempt, outcome.state);
  store.attempts.keepLateResult.run({ id, lateResult: { output: outcome.output } });
}

export function leaseTimerFired(tx: Tx, { runId, stepKey, kind }: RunTimer): void {
  const attempt = tx.store.attempts.latestOfStep.one({ runId, stepKey });
  if (kind === "lease_expiry") {
    // Counted from now, so that a worker has its chance after the daemon was down.
    const untilMs = tx.nowMs + tx.config.leaseTtlMs;
    tx.store.leases.orphan.run({ id: attempt.id, untilMs, nowMs: tx.nowMs });
    return setTimer(tx, { runId, stepKey, kind: "reclaim", dueMs: untilMs });
  }
  const isTimeout = kind === "step_timeout";
  const dueMs = isTimeout
    ? deadlineOf(tx, attempt)
    : tx.outages.extend(attempt.orphanedMs ?? 0, attempt.reclaimUntilMs ?? 0);
  if (dueMs > tx.nowMs) return setTimer(tx, { runId, stepKey, kind, dueMs });
  const message = isTimeout
    ? `step_timeout_ms (${attempt.timeoutMs}) was reached`
    : wentSilent(attempt);
  failAttempt(tx, attempt, {
    cause: isTimeout ? "retryable" : "lost",
    error: { class: "retryable", message },
    isTimeout,
    work: "cut_off",
  });
}

/** The step's deadline, extended for outages during which we could not take its result. */
function deadlineOf(tx: Now, { leasedMs = Infinity, deadlineMs = 0 }: LeasedAttempt): number {
  return tx.outages.extend(leasedMs, deadlineMs);
}

function isPastDeadline(tx: Now, attempt: LeasedAttempt): boolean {
  return (attempt.deadlineMs ?? Infinity) <= tx.nowMs && deadlineOf(tx, attempt) <= tx.nowMs;
}

function mustStart({ effect, startedMs }: LeasedAttempt): boolean {
  return effect === "at_most_once" && startedMs === undefined;
}

/** Why the lease no longer holds its attempt, or may not end it yet. */
function conflictOf(tx: Now, attempt: LeasedAttempt, isEnding: boolean): RaylineError | undefined {
  const { status } = getRun(tx.store, attempt.runId);
  const conflict = (reason: keyof typeof CONFLICTS) =>
    new RaylineError({
      code: "conflict",
      message: CONFLICTS[reason],
      details: {
        reason,
        attempt: attempt.attempt,
        attempt_status: attempt.status,
        run_status: status,
      },
    });
  if (status !== "running") return conflict("run_terminal");
  if (attempt.endedMs !== undefined) {
    const isLatest = tx.store.attempts.latestOfStep.one(attempt).id === attempt.id;
    return conflict(isLatest && attempt.isEndedByLease ? "already_applied" : "fenced");
  }
  // Timers fire late. A worker that gives up at the deadline must not earn a retry by being first.
  if (isPastDeadline(tx, attempt)) return conflict("fenced");
  return isEnding && mustStart(attempt) ? conflict("not_started") : undefined;
}

function mergeState(store: Store, { runId, stepKey }: AttemptRef, changes: JsonObject = {}): void {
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
  saveCheckpoint(store, { runId, stepKey, body: { state: changes } });
}
