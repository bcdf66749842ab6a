import { statIfThere } from "../base/files.ts";
import type { DaemonPool, Pool } from "../base/pool.ts";
import { openStore } from "../store/store.ts";
import { importConversationsOf } from "./local_run.ts";

/**
 * Brings the pool's run store to today's format, and imports its runs' conversations at once: a
 * waiting run may not be opened again before the agent CLI deletes them.
 */
export async function upgradePool(
  pool: Pool & Partial<DaemonPool>,
  report: (error: unknown) => void,
): Promise<void> {
  const { storeFile, homeDir, hasRuns = true } = pool;
  if (!hasRuns || pool.database || !statIfThere(storeFile)) return;
  openStore(storeFile, { readOnly: true, mayUpgrade: true, homeDir })[Symbol.dispose]();
  await importConversationsOf(pool, report);
}
