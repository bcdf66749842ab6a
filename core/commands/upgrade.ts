import { statIfThere } from "../base/files.ts";
import type { DaemonPool, Pool } from "../base/pool.ts";
import { OlderFormatError } from "../store/sqlite/errors.ts";
import { openStore } from "../store/store.ts";
import { openTraceStore } from "../store/traces/store.ts";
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

/**
 * The daemon opens its trace store at first use, when an upgrade would hold up every request and
 * lease. Any other trouble with that store is left until then, since runs go on without it.
 */
export function upgradeTraces({ traceFile, database }: DaemonPool): void {
  if (database || !statIfThere(traceFile)) return;
  try {
    openTraceStore(traceFile, { readOnly: true, busyTimeoutMs: 0 })[Symbol.dispose]();
  } catch (error) {
    if (!(error instanceof OlderFormatError)) return;
    openTraceStore(traceFile, { readOnly: true, mayUpgrade: true })[Symbol.dispose]();
  }
}
