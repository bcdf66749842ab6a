import { rfc3339 } from "../base/clock.ts";
import type { Json } from "../base/json.ts";
import type { NewWait, Wait } from "../store/waits.ts";
import { type AttemptRef, endAttempt, failAttempt, queueAttempt } from "./attempts.ts";
import type { Tx } from "./engine.ts";
import { formOf } from "./form.ts";
import { record } from "./journal.ts";
import { getRun } from "./runs.ts";
import { setTimer } from "./timers.ts";

export function openWait(tx: Tx, wait: NewWait): Wait {
  const { runId, stepKey, event, key, expiresMs } = wait;
  const { id } = tx.store.waits.insert.one({ ...wait, nowMs: tx.nowMs });
  if (expiresMs !== undefined) {
    setTimer(tx, { runId, stepKey, kind: "wait_timeout", dueMs: expiresMs });
  }
  const payload = { step_key: stepKey, event, key: key ?? "", expires_at: rfc3339(expiresMs) };
  record(tx, runId, { kind: "run_waiting", payload });
  return { ...wait, id, createdMs: tx.nowMs };
}

/** Closes the wait with what it waited for. The run has moved on when this returns. */
export function deliver(tx: Tx, wait: Wait, eventId: string, payload: Json | undefined): void {
  endAttempt(tx, close(tx, wait), { status: "succeeded", output: payload });
  const resumed = { step_key: wait.stepKey, event_id: eventId };
  record(tx, wait.runId, { kind: "run_resumed", payload: resumed });
  const run = getRun(tx.store, wait.runId);
  formOf(tx, run).waitClosed(tx, run, wait, { kind: "delivered", payload });
}

export function expire(tx: Tx, wait: Wait): void {
  const error = { class: "fatal", message: `timed out waiting for "${wait.event}"` };
  failAttempt(tx, close(tx, wait), { status: "timed_out", error, attemptsLeft: 0 });
  const run = getRun(tx.store, wait.runId);
  formOf(tx, run).waitClosed(tx, run, wait, { kind: "timed_out", error });
}

/** A closed wait lives on as an attempt, which keeps what was asked and what came. */
function close(tx: Tx, { id, runId, stepKey, detail }: Wait): AttemptRef {
  tx.store.waits.delete.run({ id });
  tx.store.timers.deleteOfStep.run({ runId, stepKey });
  const attemptId = queueAttempt(tx, { runId, stepKey, kind: "wait", input: detail });
  return tx.store.attempts.byId.one({ id: attemptId });
}
