// Deleting webhooks' deliveries by age and by user. One also goes with a run that it reached.

import { yieldToEventLoop } from "../base/event_loop.ts";
import { DAY_MS } from "../base/limits.ts";
import type { RemovalContext } from "./removal.ts";

const KEPT_MS = 30 * DAY_MS;
const DELETED_AT_ONCE = 20;

/** A failed delivery still waits for a person, so only the project's own retention takes it. */
export async function expireDeliveries(
  context: RemovalContext,
  project: string,
  nowMs: number,
  retentionCutoffMs = 0,
): Promise<void> {
  for (const status of ["acted", "ignored", "failed"] as const) {
    const beforeMs = Math.max(retentionCutoffMs, status === "failed" ? 0 : nowMs - KEPT_MS);
    const next = () => context.store.deliveries.oneBefore.get({ project, status, beforeMs });
    await deleteEach(context, project, next);
  }
}

/** Resolves with how many there were. */
export function eraseDeliveries(
  context: RemovalContext,
  project: string,
  userId: string,
): Promise<number> {
  const next = () => context.store.deliveries.oneOfUser.get({ project, userId });
  return deleteEach(context, project, next);
}

async function deleteEach(
  { store, signal, onRemoved }: RemovalContext,
  project: string,
  next: () => { id: number } | undefined,
): Promise<number> {
  let count = 0;
  while (next()) {
    store.commitDeletion(() => {
      store.upkeep.noteDeletion.run();
      for (let left = DELETED_AT_ONCE, found; left > 0 && (found = next()); left--, count++) {
        store.deliveries.deleteEvents.run({ ...found, project });
        store.deliveries.delete.run(found);
      }
    });
    await yieldToEventLoop();
    signal.throwIfAborted();
  }
  if (count > 0) onRemoved?.();
  return count;
}
