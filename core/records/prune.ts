import { join } from "node:path";
import { statIfThere } from "../files.ts";
import type { Pool } from "../pool.ts";
import { fileNameOf } from "../runtime.ts";
import { openStore, type Store } from "../store/store.ts";
import { endedRoots, expireDebugOutput, projectsOf } from "./expiry.ts";
import { isLocked } from "./paths.ts";
import { finishRemovals, newTally, removeTrees, type Tally } from "./removal.ts";

/** Deletes the run trees that ended before `cutoffMs`, in a pool that no daemon is serving. */
export async function prune(pool: Pool, cutoffMs: number, nowMs: number): Promise<Tally> {
  const tally = newTally();
  if (!statIfThere(pool.storeFile)) return tally;
  using store = openStore(pool.storeFile);
  const remover = { store, pool, signal: new AbortController().signal };
  await finishRemovals(remover, tally);
  for (const rootIds of dueRoots(pool, store, cutoffMs)) {
    await removeTrees(remover, rootIds, tally, cutoffMs);
  }
  await expireDebugOutput(pool, store, nowMs);
  const unwiped = store.upkeep.unwiped.get();
  if (!unwiped) return tally;
  if (await store.upkeep.file.compact(remover.signal)) {
    await store.transact(() => store.upkeep.noteWiped.run(unwiped));
  } else {
    tally.left.add(`deleted bytes in ${pool.storeFile} (it is in use: prune again later)`);
  }
  return tally;
}

/** The ids of the runs that `prune` would delete. */
export function prunable(pool: Pool, cutoffMs: number): string[] {
  if (!statIfThere(pool.storeFile)) return [];
  using store = openStore(pool.storeFile, { readOnly: true });
  return [...dueRoots(pool, store, cutoffMs)].flat()
    .map((rootId) => store.upkeep.tree.all({ rootId }))
    .filter((tree) => tree.every(({ status }) => status !== "running"))
    .flatMap((tree) => tree.map(({ id }) => id));
}

function* dueRoots(pool: Pool, store: Store, cutoffMs: number): Generator<string[]> {
  const isBeingResumed = (id: string) => isLocked(join(pool.poolDir, "locks", fileNameOf(id)));
  for (const project of projectsOf(store)) {
    for (const rootIds of endedRoots(store, project, cutoffMs)) {
      yield rootIds.filter((id) => !isBeingResumed(id));
    }
  }
}
