// One cause, such as a provider's outage, fails many runs at once. So the message about a failure is
// held until no other has come for a moment, and those of a burst are sent as one.

import type { Tx } from "../engine/engine.ts";
import { setTimer } from "../engine/timers.ts";
import { burstMessage, type Notice } from "./notices.ts";

const QUIET_MS = 10_000;
const MAX_HOLD_MS = 60_000;
/** One failure of a state run gives two messages: its agent pauses, and then it fails. */
const SMALLEST_BURST = 3;

export function isFailure({ type }: Notice): boolean {
  return type === "agent.paused" || type.endsWith(".failed");
}

/** Call after a held message is stored. */
export function holdFailures(tx: Tx): void {
  const { createdMs } = tx.store.notifications.oldest.one({ isHeld: true });
  const dueMs = Math.min(tx.nowMs + QUIET_MS, createdMs + MAX_HOLD_MS);
  setTimer(tx, { kind: "release_failures", stepKey: "", dueMs });
}

export function releaseFailures(tx: Tx, publicUrl: string): void {
  const { notifications } = tx.store;
  for (const failures of Map.groupBy(notifications.held.all(), ({ project }) => project).values()) {
    if (failures.length < SMALLEST_BURST) continue;
    const { id, body } = notifications.byId.one(failures[0]!);
    const message = burstMessage(tx.nowMs, failures, JSON.parse(body), publicUrl);
    notifications.setBody.run({ id, body: JSON.stringify(message) });
    for (const merged of failures.slice(1)) notifications.delete.run(merged);
  }
  notifications.releaseAll.run();
  tx.announce("notify");
}
