// Backing up, restoring and pruning a pool, from a process that is not its daemon.

import { systemClock } from "../base/clock.ts";
import { statIfThere } from "../base/files.ts";
import type { DaemonPool, Pool } from "../base/pool.ts";
import { type BackedUp, backUp } from "../maintenance/backup.ts";
import { keepDaemonOut } from "../maintenance/daemon_lock.ts";
import { prunable, prune } from "../maintenance/prune.ts";
import { leftOnDisk } from "../maintenance/removal.ts";
import { upgradePool } from "./upgrade.ts";

export { readContents as readBackup } from "../maintenance/backup.ts";
export { restore as restorePool } from "../maintenance/restore.ts";

export interface Pools {
  commandLine: Pool;
  daemon: DaemonPool;
}

/** Works beside a running daemon. */
export async function backUpPool(
  pool: DaemonPool,
  projectDir: string,
  dir: string,
  report: (error: unknown) => void,
): Promise<BackedUp> {
  await upgradePool(pool, report);
  return await backUp(pool, projectDir, dir, systemClock.nowMs());
}

/** The ids of the runs that `prunePools` would delete. */
export function prunableRunIds(pools: Pools, ageMs: number): Promise<string[]> {
  const withRuns = [pools.commandLine, ...pools.daemon.hasRuns ? [pools.daemon] : []];
  return Promise.try(() => withRuns.flatMap((pool) => prunable(pool, systemClock.nowMs() - ageMs)));
}

/** Yields a result for the command line's pool, then for the daemon's, which must not be running. */
export async function* prunePools(
  { commandLine, daemon }: Pools,
  ageMs: number,
  report: (error: unknown) => void,
): AsyncGenerator<{ pool: keyof Pools; runs: number; traces: number; warning?: string }> {
  const nowMs = systemClock.nowMs();
  const pruneOne = async (pool: Pool) => {
    await upgradePool(pool, report);
    const tally = await prune(pool, nowMs - ageMs, nowMs);
    return { runs: tally.runs, traces: tally.traces, warning: leftOnDisk(tally) };
  };
  yield { pool: "commandLine", ...await pruneOne(commandLine) };
  if (!daemon.database && ![daemon.storeFile, daemon.traceFile].some(statIfThere)) return;
  const hint = "Stop it first, or give it --retention-days";
  using _ = keepDaemonOut(daemon, "its runs were not pruned", hint);
  yield { pool: "daemon", ...await pruneOne(daemon) };
}
