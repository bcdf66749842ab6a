import type { Json, JsonObject } from "../base/json.ts";
import type { Attempt, AttemptEnd, Charge, NewAttempt, StepError } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "./engine.ts";
import { nextSeq, record } from "./journal.ts";
import { getRun, runValue } from "./runs.ts";

/** Enough of an attempt to move it on. */
export type AttemptRef = Pick<
  Attempt,
  "id" | "runId" | "stepKey" | "attempt" | "project" | "startedMs" | "leasedMs"
>;

/** With a project's name, the mark that holds all it has spent, in billionths of a dollar. */
const SPENT_MARK = "spent/";
/** The same, as it was before an estimate was last corrected downwards. */
const PEAK_SPENT_MARK = "peak_spent/";

export interface Failure extends Pick<AttemptEnd, "failures" | "isEndedByLease"> {
  status: "failed" | "timed_out";
  error: StepError;
  attemptsLeft: number;
}

export interface Spend extends Charge {
  unpricedModel?: string;
}

/** Writes the step's next attempt as a pending row, for its executor to take. Gives its id. */
export function queueAttempt(tx: Tx, fields: NewAttempt): number {
  const { store, nowMs } = tx;
  const { runId, executor } = fields;
  const run = getRun(store, runId);
  const { project, definitionId, definitionVersion, ordinal: runOrdinal } = run;
  const id = store.attempts.add.insert({
    project,
    definitionId,
    definitionVersion,
    runOrdinal,
    spanId: tx.random.hex(16),
    firstSeq: nextSeq(store, runId),
    nowMs,
    ...fields,
  });
  if (executor === "local") tx.announce("local_queue");
  if (executor === "worker") tx.waitingClaims.noteWork(run);
  return id;
}

/** The caller journals the ending, as the run's next row. */
export function endAttempt(
  { store, nowMs }: Tx,
  { id, runId }: Pick<Attempt, "id" | "runId">,
  end: AttemptEnd,
): void {
  store.attempts.end.run({ id, lastSeq: nextSeq(store, runId), nowMs, ...end });
}

export function skipStep(tx: Tx, step: NewAttempt): void {
  endAttempt(tx, { id: queueAttempt(tx, step), runId: step.runId }, { status: "skipped" });
  record(tx, step.runId, { kind: "step_skipped", payload: { step_key: step.stepKey } });
}

export function inputOf(store: Store, attempt: Attempt): Json | undefined {
  return attempt.takesRunInput ? runValue(store, attempt.runId, "input") : attempt.input;
}

/** Whether running it again could have its effect twice, unless it says that it had none. */
export function mayHaveActed(
  { effect, startedMs }: Pick<Attempt, "effect" | "startedMs">,
): boolean {
  return effect === "at_most_once" && startedMs !== undefined;
}

export function startAttempt(tx: Tx, attempt: AttemptRef, processGroup?: number): void {
  tx.store.attempts.start.run({ id: attempt.id, processGroup, nowMs: tx.nowMs });
  recordStep(tx, attempt, "step_started");
}

export function completeAttempt(
  tx: Tx,
  attempt: AttemptRef,
  output: Json | undefined,
  isEndedByLease = false,
): void {
  const { store } = tx;
  endAttempt(tx, attempt, { status: "succeeded", output, isEndedByLease });
  store.timers.deleteOfStep.run(attempt);
  for (const id of payersOf(store, attempt.runId)) store.runs.countStep.run({ id });
  timeStep(tx, attempt);
  recordStep(tx, attempt, "step_finished");
}

export function failAttempt(tx: Tx, attempt: AttemptRef, { attemptsLeft, ...end }: Failure): void {
  endAttempt(tx, attempt, end);
  tx.store.timers.deleteOfStep.run(attempt);
  timeStep(tx, attempt);
  recordFailure(tx, attempt, end.error, attemptsLeft);
}

export function recordFailure(
  tx: Tx,
  step: Pick<AttemptRef, "runId" | "stepKey" | "attempt">,
  error: StepError,
  attemptsLeft: number,
): void {
  recordStep(tx, step, "step_failed", {
    class: error.class,
    message: error.message,
    attempts_left: attemptsLeft,
  });
}

/**
 * Sets all that the attempt has spent, in place of any earlier figure. It counts whether or not the
 * attempt succeeded, and after its run has ended too.
 */
export function chargeAttempt(
  { store, announce }: Tx,
  attempt: AttemptRef,
  { unpricedModel, ...charge }: Spend,
): void {
  const addedUsd = (charge.costUsd ?? 0) - (store.attempts.costOf.get(attempt)?.costUsd ?? 0);
  if (addedUsd !== 0) countSpend(store, attempt.project, addedUsd);
  store.attempts.charge.run({ id: attempt.id, ...charge });
  if (store.outbox.addCharge.count(attempt) > 0) {
    announce("charged");
    announce(`amended:${attempt.runId}`);
  }
  for (const id of payersOf(store, attempt.runId)) {
    store.runs.charge.run({ id, costUsd: addedUsd, unpricedModel });
  }
}

function countSpend(store: Store, project: string, addedUsd: number): void {
  if (addedUsd < 0) {
    store.marks.set.run({ name: PEAK_SPENT_MARK + project, value: peakSpend(store, project) });
  }
  const value = Math.round(Math.min(addedUsd, 1e6) * 1e9);
  store.marks.add.run({ name: SPENT_MARK + project, value });
}

/** In billionths of a dollar. It never falls, since Prometheus would take that for a restart. */
export function peakSpend(store: Store, project: string): number {
  const valueOf = (mark: string) => store.marks.byName.get({ name: mark + project })?.value ?? 0;
  return Math.max(valueOf(SPENT_MARK), valueOf(PEAK_SPENT_MARK));
}

/** A run's root pays too. */
function payersOf(store: Store, runId: string): string[] {
  const { rootId } = getRun(store, runId);
  return rootId === runId ? [runId] : [runId, rootId];
}

function timeStep(
  { stepTimesMs, nowMs }: Tx,
  { leasedMs, startedMs = leasedMs }: AttemptRef,
): void {
  if (startedMs !== undefined) stepTimesMs.push(nowMs - startedMs);
}

export function recordStep(
  tx: Tx,
  step: Pick<AttemptRef, "runId" | "stepKey" | "attempt">,
  kind: string,
  more?: JsonObject,
): void {
  record(tx, step.runId, {
    kind,
    payload: { step_key: step.stepKey, attempt: step.attempt, ...more },
  });
}
