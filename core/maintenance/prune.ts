import { join } from "node:path";
import { isLocked, statIfThere } from "../base/files.ts";
import { type DaemonPool, type Pool, traceStoreOf } from "../base/pool.ts";
import { fileNameOf } from "../runtime.ts";
import { projectsBy } from "../store/projects.ts";
import { openStore, type Store } from "../store/store.ts";
import { deleteOldTraces } from "../traces/deletion.ts";
import { TraceDatabase } from "../traces/trace_database.ts";
import { type Abandoned, abandonedRuns, removeAbandoned } from "./abandoned.ts";
import { removeNotedSetAside } from "./deleted_files.ts";
import { endedRoots, expireDebugOutput, removeUpgradeCopies } from "./expiry.ts";
import {
  compactStores,
  finishRemovals,
  newReport,
  type RemovalContext,
  type RemovalReport,
  removeTrees,
} from "./removal.ts";

export type Pruned = RemovalReport & { traces: number };

/** Deletes what the daemon's sweep would with this cutoff, in a pool that no daemon is serving. */
export async function prune(
  pool: Pool & Partial<DaemonPool>,
  cutoffMs: number,
  nowMs: number,
): Promise<Pruned> {
  const { storeFile, traceFile, database, hasRuns = true } = pool;
  const { signal } = new AbortController();
  const report = { ...newReport(), traces: 0 };
  // The daemon's pool is under its lock. Runs may be going on in the command line's.
  const options = { isSoleWriter: traceFile !== undefined, homeDir: pool.homeDir };
  using store = hasRuns && (database || statIfThere(storeFile))
    ? openStore(database ?? storeFile, options)
    : undefined;
  using db = traceFile && (database || statIfThere(traceFile))
    ? new TraceDatabase(traceStoreOf({ database, traceFile }, store?.fence))
    : undefined;
  if (store) {
    await pruneRuns({ store, pool, signal }, cutoffMs, report);
    await expireDebugOutput(pool, store, nowMs);
  }
  const hasDeletedTraces = db && await pruneTraces(db, store, cutoffMs, report);
  if (hasDeletedTraces) store?.commitDeletion(() => store.upkeep.noteDeletion.run());
  await removeUpgradeCopies(traceFile ? [storeFile, traceFile] : [storeFile], report, cutoffMs);
  const isUnwiped = hasDeletedTraces || store?.upkeep.unwiped.get();
  if (isUnwiped && !await compactStores(store, db, signal)) {
    report.left.add("deleted bytes in the stores' files (they are in use: prune again later)");
  }
  return report;
}

/** The ids of the runs that `prune` would delete. */
export function prunable(pool: Pool & Partial<DaemonPool>, cutoffMs: number): string[] {
  const { database, storeFile, homeDir } = pool;
  if (!database && !statIfThere(storeFile)) return [];
  using store = openStore(database ?? storeFile, { readOnly: true, homeDir });
  const noted = store.leader?.setAside.all.all() ?? [];
  const setAside = [
    ...dueAbandoned(pool, cutoffMs),
    ...noted.filter(({ setAsideMs }) => setAsideMs < cutoffMs),
  ];
  return [...dueRoots(pool, store, cutoffMs)].flat()
    .map((rootId) => store.upkeep.tree.all({ rootId }))
    .filter((tree) => tree.every(({ status }) => status !== "running"))
    .flatMap((tree) => tree.map(({ id }) => id))
    .concat([...new Set(setAside.map(({ runId }) => runId))]);
}

async function pruneRuns(
  context: RemovalContext,
  cutoffMs: number,
  report: RemovalReport,
): Promise<void> {
  const { pool, store } = context;
  await finishRemovals(context, report);
  for (const rootIds of dueRoots(pool, store, cutoffMs)) {
    await removeTrees(context, rootIds, report, cutoffMs);
  }
  for (const setAside of dueAbandoned(pool, cutoffMs)) {
    await removeAbandoned(context, setAside, () => true, report);
  }
  await removeNotedSetAside(context, ({ setAsideMs }) => setAsideMs < cutoffMs, report);
}

/** Resolves with whether anything was deleted. */
async function pruneTraces(
  db: TraceDatabase,
  store: Store | undefined,
  cutoffMs: number,
  report: Pruned,
): Promise<boolean> {
  let scores = 0;
  for (const project of await db.projects()) {
    const deleted = await deleteOldTraces(db, store, { project }, cutoffMs);
    report.traces += deleted.traces;
    scores += deleted.scores;
  }
  return report.traces + scores > 0;
}

function* dueRoots(pool: Pool, store: Store, cutoffMs: number): Generator<string[]> {
  const isBeingResumed = (id: string) => isLocked(join(pool.poolDir, "locks", fileNameOf(id)));
  for (const project of projectsBy(store.upkeep.projectAfter)) {
    for (const rootIds of endedRoots(store, project, cutoffMs)) {
      yield rootIds.filter((id) => !isBeingResumed(id));
    }
  }
}

function dueAbandoned(pool: Pool, cutoffMs: number): Abandoned[] {
  return abandonedRuns(pool).filter(({ setAsideMs }) => setAsideMs < cutoffMs);
}
