// How a budget is shared among turns, so that those in flight together cannot run far past it.

import type { Tx } from "../../../engine/engine.ts";
import { getRun } from "../../../engine/runs.ts";
import type { Run } from "../../../store/runs.ts";
import type { Store } from "../../../store/store.ts";

/** A turn that would get less than this part of an even share waits for another to end. */
const LEAST_USEFUL_PART = 1 / 16;
// A total that only equals the budget still allows a turn, and the CLI refuses a cap of zero.
const LEAST_USD = 0.000001;

/** What the run's next turn may spend. Unset if there is no budget. */
export function shareOf(store: Store, run: Run): number | "later" | undefined {
  const payers = run.rootId === run.id ? [run] : [run, getRun(store, run.rootId)];
  const leftUsd = Math.min(
    ...payers.map(({ costUsd, maxCostUsd = Infinity }) => maxCostUsd - costUsd),
  );
  if (leftUsd === Infinity) return undefined;
  const working = store.agents.countWithStatus.one({ runId: run.id, status: "working" }).count;
  const handedOut = store.attempts.handedOut.one({ runId: run.id });
  const evenUsd = leftUsd / working;
  const shareUsd = Math.min(
    evenUsd,
    (leftUsd - handedOut.usd) / Math.max(working - handedOut.turns, 1),
  );
  if (handedOut.turns > 0 && shareUsd <= evenUsd * LEAST_USEFUL_PART) return "later";
  return Math.max(Number(shareUsd.toFixed(6)), LEAST_USD);
}

/** A turn has ended, so those that waited for its share may ask again. */
export function releaseHeldTurns(tx: Tx, runId: string): void {
  if (tx.store.attempts.release.count({ runId, limit: Number.MAX_SAFE_INTEGER }) > 0) {
    tx.announce("local_queue");
  }
}
