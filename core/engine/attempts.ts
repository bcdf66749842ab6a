import type { Json, JsonObject } from "../json.ts";
import type { Attempt, NewAttempt, StepError } from "../store/attempts.ts";
import type { Engine, Tx } from "./engine.ts";
import { record } from "./journal.ts";

/** Enough of an attempt to move it on. */
export type AttemptRef = Pick<Attempt, "id" | "runId" | "stepKey" | "attempt">;

export interface Failure {
  status: "failed" | "timed_out";
  error: StepError;
  attemptsLeft: number;
}

/** Writes the step's next attempt as a pending row, for its executor to take. */
export function queueAttempt(tx: Tx, fields: NewAttempt): AttemptRef {
  const inserted = tx.store.attempts.insert.one({ ...fields, nowMs: tx.nowMs });
  if (fields.executor === "local") tx.announce("local_queue");
  return { ...inserted, runId: fields.runId, stepKey: fields.stepKey };
}

/** The oldest pending attempt that this process is to execute. */
export function nextLocalAttemptId({ store, onlyRunId: runId }: Engine): number | undefined {
  const { nextLocal, nextLocalOfRun } = store.attempts;
  return (runId === undefined ? nextLocal.get() : nextLocalOfRun.get({ runId }))?.id;
}

export function startAttempt(tx: Tx, attempt: AttemptRef, processGroup?: number): void {
  tx.store.attempts.start.run({ id: attempt.id, processGroup, nowMs: tx.nowMs });
  recordStep(tx, attempt, "step_started");
}

export function completeAttempt(tx: Tx, attempt: AttemptRef, output: Json | undefined): void {
  const { store, nowMs } = tx;
  store.attempts.end.run({ id: attempt.id, status: "succeeded", output, nowMs });
  store.runs.charge.run({ id: attempt.runId, steps: 1, costUsd: 0, nowMs });
  recordStep(tx, attempt, "step_finished");
}

export function failAttempt(tx: Tx, attempt: AttemptRef, failure: Failure): void {
  const { status, error, attemptsLeft } = failure;
  tx.store.attempts.end.run({ id: attempt.id, status, error, nowMs: tx.nowMs });
  recordStep(tx, attempt, "step_failed", {
    class: error.class,
    message: error.message,
    attempts_left: attemptsLeft,
  });
}

/** What was spent counts whether or not the attempt succeeded, and after its run has ended too. */
export function chargeAttempt(
  tx: Tx,
  attempt: AttemptRef,
  costUsd: number,
  usage: JsonObject | undefined,
): void {
  tx.store.attempts.charge.run({ id: attempt.id, costUsd, usage });
  tx.store.runs.charge.run({ id: attempt.runId, steps: 0, costUsd, nowMs: tx.nowMs });
}

function recordStep(tx: Tx, attempt: AttemptRef, kind: string, more?: JsonObject): void {
  const payload = { step_key: attempt.stepKey, attempt: attempt.attempt, ...more };
  record(tx, attempt.runId, { kind, payload });
}
