// Events from outside: delivered to a wait, parked for one, or dropped as a repeat.

import { RaylineError } from "../base/errors.ts";
import { sha256 } from "../base/ids.ts";
import { canonicalJson, isStorable, type Json, textOf } from "../base/json.ts";
import { DAY_MS, MAX_NAME_CHARS } from "../base/limits.ts";
import type { Run } from "../store/runs.ts";
import type { Wait } from "../store/waits.ts";
import { answerAsk, askOf } from "./asks/asks.ts";
import { findChoice } from "./asks/choices.ts";
import type { Tx } from "./engine.ts";
import { getRun } from "./runs.ts";
import { setTimer } from "./timers.ts";
import { deliver, type NewWait, openWait } from "./waits.ts";

const REMEMBERED_MS = DAY_MS;
const SWEEP_ROWS = 1000;
const SWEEP = { kind: "event_sweep", stepKey: "" } as const;

export interface Signal {
  event: string;
  payload?: Json;
  eventId?: string;
}

export interface Receipt {
  outcome: "delivered" | "parked" | "duplicate";
  eventId: string;
}

/** Whether a workflow may wait on this event name or key. */
export function isAwaitable(text: string): boolean {
  return text.length <= MAX_NAME_CHARS && isStorable(text);
}

export function publish(tx: Tx, project: string, key: string, sent: Signal): Receipt {
  const { event, payload } = sent;
  const eventId = sent.eventId ?? sha256(canonicalJson([project, event, key, payload ?? null]));
  const wait = tx.store.waits.firstToExpire.get({ project, event, key, nowMs: tx.nowMs });
  // An event with no id is a duplicate only if no run waits for it: the sender may mean it again.
  if ((sent.eventId || !wait) && isSeen(tx, project, eventId)) {
    return { outcome: "duplicate", eventId };
  }
  const by = tx.by?.name;
  remember(tx, { project, id: eventId, ...!wait && { event, key, payload, sentBy: by } });
  if (wait) deliver(tx, wait, { id: eventId, by }, payload);
  return { outcome: wait ? "delivered" : "parked", eventId };
}

/**
 * `key` and `stepKey` say which wait is meant, where the run has several on the event. An ask takes
 * the payload as its value if it has a schema, and otherwise as its response.
 */
export function signal(
  tx: Tx,
  { id: runId, project }: Run,
  sent: Signal & { key?: string; stepKey?: string; choice?: string },
): Receipt {
  const { event, payload, key, stepKey, choice } = sent;
  const eventId = sent.eventId ??
    sha256(canonicalJson([runId, event, payload ?? null, { key, stepKey, choice }]));
  const waits = tx.store.waits.fitting.all({ runId, event, key, stepKey, nowMs: tx.nowMs });
  const [wait] = waits;
  if ((sent.eventId || !wait) && isSeen(tx, project, eventId)) {
    return { outcome: "duplicate", eventId };
  }
  if (waits.length > 1) throw ambiguousSignal(runId, event, waits);
  if (!wait) {
    const withKey = key === undefined ? "" : ` with the key "${key}"`;
    const atStep = stepKey === undefined ? "" : ` at ${stepKey}`;
    throw new RaylineError({
      code: "not_found",
      message: `Run "${runId}" is not waiting on "${event}"${withKey}${atStep}`,
      hint: "Read the run to see its open waits",
    });
  }
  remember(tx, { project, id: eventId });
  if (wait.kind === "ask") {
    const hasSchema = askOf(tx.store, wait).schema !== undefined;
    const answer = hasSchema ? { value: payload } : { response: textOf(payload) };
    answerAsk(tx, runId, event, { ...answer, choice, eventId });
  } else {
    // An event has no choices, so this refuses any.
    if (choice !== undefined) findChoice({}, choice);
    deliver(tx, wait, { id: eventId, by: tx.by?.name }, payload);
  }
  return { outcome: "delivered", eventId };
}

function ambiguousSignal(runId: string, event: string, waits: Wait[]): RaylineError {
  const named = waits.map(({ key, stepKey }) => `${JSON.stringify(key)} at ${stepKey}`);
  return new RaylineError({
    code: "conflict",
    message: `Run "${runId}" waits on "${event}" more than once`,
    hint: `Name one by its key or its step key: ${named.join(", ")}`,
    details: { waits: waits.map(({ key, stepKey }) => ({ key, step_key: stepKey })) },
  });
}

/** Opens a wait. If a matching event is parked, the oldest is delivered within this command. */
export function awaitEvent(
  tx: Tx,
  fields: Omit<NewWait, "kind"> & { key: string },
  acceptsParked: boolean,
): void {
  const { store, nowMs } = tx;
  openWait(tx, { ...fields, kind: "event" });
  if (!acceptsParked) return;
  const { project } = getRun(store, fields.runId);
  tx.deferred.push(() => {
    const parked = store.events.oldestParked.get({ ...fields, project, nowMs });
    const wait = parked && store.waits.byStep.get(fields);
    if (!wait) return;
    store.events.remember.run({
      project,
      id: parked.id,
      expiresMs: parked.expiresMs,
    });
    deliver(tx, wait, { id: parked.id, by: parked.sentBy }, parked.payload);
  });
}

export function sweepEvents(tx: Tx): void {
  const isFull =
    tx.store.events.deleteExpired.count({ nowMs: tx.nowMs, limit: SWEEP_ROWS }) === SWEEP_ROWS;
  const { atMs } = tx.store.events.nextExpiry.one();
  // A steady flow of events is swept once a minute, not once an event.
  if (atMs) setTimer(tx, { ...SWEEP, dueMs: isFull ? atMs : Math.max(atMs, tx.nowMs + 60_000) });
}

function isSeen({ store, nowMs }: Tx, project: string, id: string): boolean {
  return store.events.seen.get({ project, id, nowMs }) !== undefined;
}

function remember(tx: Tx, event: { project: string; id: string }): void {
  const expiresMs = tx.nowMs + REMEMBERED_MS;
  tx.store.events.remember.run({ ...event, expiresMs });
  if (!tx.store.timers.systemTimer.get(SWEEP)) setTimer(tx, { ...SWEEP, dueMs: expiresMs });
}
