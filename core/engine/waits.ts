// Steps that only wait: for a time, an event or a person. Each has an attempt row while it waits.

import { rfc3339 } from "../base/clock.ts";
import { type Json, type JsonObject, textOf } from "../base/json.ts";
import type { Attempt, Step } from "../store/attempts.ts";
import type { RunTimer } from "../store/timers.ts";
import type { Wait } from "../store/waits.ts";
import { answerPermission } from "./asks/permissions.ts";
import { endAttempt, failAttempt, queueAttempt } from "./attempts.ts";
import type { Tx } from "./engine.ts";
import { tellForm } from "./form.ts";
import { record } from "./journal.ts";
import { getRun } from "./runs.ts";
import { setTimer } from "./timers.ts";

export interface NewWait extends Step, Pick<Wait, "kind" | "event" | "key" | "who" | "expiresMs"> {
  /** An ask's question, as it is stored. */
  input?: JsonObject;
}

export function sleepUntil(tx: Tx, step: Step, dueMs: number): void {
  queueAttempt(tx, { ...step, kind: "sleep" });
  setTimer(tx, { runId: step.runId, stepKey: step.stepKey, kind: "sleep", dueMs });
}

export function wake(tx: Tx, timer: RunTimer): void {
  const attempt = tx.store.attempts.latestOfStep.one(timer);
  endAttempt(tx, attempt, { status: "succeeded" });
  tellForm(tx, attempt.runId, { kind: "attempt_succeeded", attempt });
}

export function openWait(tx: Tx, wait: NewWait): void {
  const { runId, stepKey, kind, event, key, expiresMs } = wait;
  const id = queueAttempt(tx, { ...wait, kind: "wait", askId: kind === "ask" ? event : undefined });
  const { project } = getRun(tx.store, runId);
  tx.store.waits.insert.run({ ...wait, id, project, createdMs: tx.nowMs });
  if (expiresMs !== undefined) {
    setTimer(tx, { runId, stepKey, kind: "wait_timeout", dueMs: expiresMs });
  }
  const payload = {
    step_key: stepKey,
    event,
    key: key ?? "",
    is_ask: kind === "ask" || undefined,
    expires_at: rfc3339(expiresMs),
  };
  record(tx, runId, { kind: "run_waiting", payload });
}

/** Closes the wait with what it waited for. The run has moved on when this returns. */
export function deliver(
  tx: Tx,
  wait: Wait,
  event: { id: string; by?: string },
  output: Json | undefined,
): void {
  const attempt = close(tx, wait);
  endAttempt(tx, attempt, { status: "succeeded", output });
  const payload = { step_key: wait.stepKey, event_id: event.id, by: event.by };
  record(tx, wait.runId, { kind: "run_resumed", payload });
  const permission = wait.kind === "ask" && tx.store.permissions.byWait.get(wait);
  if (permission) answerPermission(tx, permission, wait.event, textOf(output));
  else tellForm(tx, wait.runId, { kind: "attempt_succeeded", attempt, output });
}

/** Closes a wait that nothing depends on any more. */
export function withdraw(tx: Tx, wait: Wait, message: string): void {
  endAttempt(tx, close(tx, wait), { status: "failed", error: { class: "cancelled", message } });
  const payload = { step_key: wait.stepKey, event_id: "" };
  record(tx, wait.runId, { kind: "run_resumed", payload });
}

export function expire(tx: Tx, wait: Wait): void {
  const error = { message: `timed out waiting for "${wait.event}"` };
  failAttempt(tx, close(tx, wait), { cause: "fatal", error, isTimeout: true, work: "none" });
}

function close({ store }: Tx, wait: Wait): Attempt {
  store.waits.delete.run(wait);
  store.timers.deleteOfStep.run(wait);
  return store.attempts.byId.one(wait);
}
