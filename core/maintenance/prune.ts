import { join } from "node:path";
import { statIfThere } from "../base/files.ts";
import type { DaemonPool, Pool } from "../base/pool.ts";
import { fileNameOf } from "../runtime.ts";
import { projectsBy } from "../store/projects.ts";
import { openStore, type Store } from "../store/store.ts";
import { deleteOldTraces } from "../traces/deletion.ts";
import { TraceDatabase } from "../traces/trace_database.ts";
import { type Abandoned, abandonedRuns, removeAbandoned } from "./abandoned.ts";
import { compactStores } from "./compaction.ts";
import { endedRoots, expireDebugOutput } from "./expiry.ts";
import { isLocked } from "./paths.ts";
import { finishRemovals, newTally, type Remover, removeTrees, type Tally } from "./removal.ts";
import { removeUpgradeCopies } from "./upgrade_copies.ts";

export type Pruned = Tally & { traces: number };

/** Deletes what the daemon's sweep would with this cutoff, in a pool that no daemon is serving. */
export async function prune(
  pool: Pool & Partial<DaemonPool>,
  cutoffMs: number,
  nowMs: number,
): Promise<Pruned> {
  const { storeFile, traceFile, hasRuns = true } = pool;
  const { signal } = new AbortController();
  const tally = { ...newTally(), traces: 0 };
  // The daemon's pool is under its lock. Runs may be going on in the command line's.
  const options = { isSoleWriter: traceFile !== undefined, homeDir: pool.homeDir };
  using store = hasRuns && statIfThere(storeFile) ? openStore(storeFile, options) : undefined;
  using db = traceFile && statIfThere(traceFile) ? new TraceDatabase(traceFile) : undefined;
  if (store) {
    await pruneRuns({ store, pool, signal }, cutoffMs, tally);
    await expireDebugOutput(pool, store, nowMs);
  }
  const hasDeletedTraces = db && await pruneTraces(db, store, cutoffMs, tally);
  if (hasDeletedTraces) store?.commitDeletion(() => store.upkeep.noteDeletion.run());
  await removeUpgradeCopies(traceFile ? [storeFile, traceFile] : [storeFile], tally);
  const isUnwiped = hasDeletedTraces || store?.upkeep.unwiped.get();
  if (isUnwiped && !await compactStores(store, db, signal)) {
    tally.left.add("deleted bytes in the stores' files (they are in use: prune again later)");
  }
  return tally;
}

/** The ids of the runs that `prune` would delete. */
export function prunable(pool: Pool, cutoffMs: number): string[] {
  if (!statIfThere(pool.storeFile)) return [];
  using store = openStore(pool.storeFile, { readOnly: true, homeDir: pool.homeDir });
  return [...dueRoots(pool, store, cutoffMs)].flat()
    .map((rootId) => store.upkeep.tree.all({ rootId }))
    .filter((tree) => tree.every(({ status }) => status !== "running"))
    .flatMap((tree) => tree.map(({ id }) => id))
    .concat(dueAbandoned(pool, cutoffMs).map(({ runId }) => runId));
}

async function pruneRuns(remover: Remover, cutoffMs: number, tally: Tally): Promise<void> {
  const { pool, store } = remover;
  await finishRemovals(remover, tally);
  for (const rootIds of dueRoots(pool, store, cutoffMs)) {
    await removeTrees(remover, rootIds, tally, cutoffMs);
  }
  for (const setAside of dueAbandoned(pool, cutoffMs)) {
    await removeAbandoned(remover, setAside, () => true, tally);
  }
}

/** Tells whether anything went. */
async function pruneTraces(
  db: TraceDatabase,
  store: Store | undefined,
  cutoffMs: number,
  tally: Pruned,
): Promise<boolean> {
  let scores = 0;
  for (const project of await db.projects()) {
    const forgotten = await deleteOldTraces(db, store, { project }, cutoffMs);
    tally.traces += forgotten.traces;
    scores += forgotten.scores;
  }
  return tally.traces + scores > 0;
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
