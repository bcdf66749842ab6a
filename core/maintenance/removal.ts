// Deleting ended run trees: the one way for retention, erasure, prune and DELETE /runs/{id}.
//
// A tree is first marked, which keeps it from being reopened. Its files go next, while its rows
// still say where they are; then its rows, in slices, and the root with its mark last of all. So
// after a crash the mark is still there, and `finishRemovals` goes through the same steps again.

import { yieldToEventLoop } from "../base/event_loop.ts";
import { KiB } from "../base/limits.ts";
import type { Pool } from "../base/pool.ts";
import { conversationOf, loadAgents } from "../forms/state/agent.ts";
import { loadSettings } from "../forms/state/settings.ts";
import type { Store } from "../store/store.ts";
import type { TreeMember } from "../store/upkeep.ts";
import { removeRunFiles } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

export const TREES_AT_ONCE = 100;
const SLICE_BYTES = 256 * KiB;

export interface Remover {
  store: Store;
  pool: Pool;
  signal: AbortSignal;
  /** A run that has just been cancelled may have steps that are still dying, and writing. */
  stepsEnded?(runId: string): Promise<void>;
  onRemoved?(): void;
}

export interface Tally {
  /** Children included. */
  runs: number;
  /** The roots of the trees that were left whole, since a run of theirs is live. */
  liveRootIds: string[];
  /** The files that were left, each with the reason. */
  left: Set<string>;
  /** If this is set, it gains the ids of the runs' conversations with an agent CLI. */
  conversationIds?: Set<string>;
}

export function newTally(): Tally {
  return { runs: 0, liveRootIds: [], left: new Set() };
}

/**
 * Resolves with the deleted trees' trace ids. A tree is spared if, after a retry, its root has ended
 * again since `endedBeforeMs`.
 */
export async function removeTrees(
  remover: Remover,
  rootIds: string[],
  tally: Tally,
  endedBeforeMs = Infinity,
): Promise<string[]> {
  const { store, signal } = remover;
  await yieldToEventLoop();
  signal.throwIfAborted();
  const liveRootIds = new Set<string>();
  const runs = store.commitDeletion(() =>
    rootIds.flatMap((rootId) => {
      const tree = store.upkeep.tree.all({ rootId });
      if (tree.some(({ status }) => status === "running")) {
        liveRootIds.add(rootId);
        return [];
      }
      if ((store.runs.byId.get({ id: rootId })?.endedMs ?? Infinity) >= endedBeforeMs) return [];
      store.upkeep.beginRemoval.run({ rootId });
      store.runs.freeKey.run({ id: rootId });
      return tree;
    })
  );
  tally.liveRootIds.push(...liveRootIds);
  for (const run of runs.filter(({ form }) => form === "state")) {
    await remover.stepsEnded?.(run.id);
    await yieldToEventLoop();
    signal.throwIfAborted();
    if (store.upkeep.removal.get(run)) await removeFiles(remover, run, tally);
  }
  for (let next = 0; next < runs.length;) {
    await yieldToEventLoop();
    signal.throwIfAborted();
    next = store.commitDeletion(() => deleteSlice(store, runs, next));
  }
  tally.runs += runs.length;
  if (runs.length > 0) remover.onRemoved?.();
  return [...new Set(runs.map(({ traceId }) => traceId))];
}

/** Finishes what an earlier process began. */
export async function finishRemovals(remover: Remover, tally: Tally): Promise<void> {
  const rootIds = remover.store.upkeep.removalsAfter.all({ rootId: "" }).map((row) => row.rootId);
  if (rootIds.length > 0) await removeTrees(remover, rootIds, tally);
}

async function removeFiles({ store, pool }: Remover, run: TreeMember, tally: Tally): Promise<void> {
  const runId = run.id;
  if (!store.runs.byId.get(run)) return;
  const agents = () => loadAgents(store, runId);
  const journalled = (field: string, ...kinds: string[]) =>
    store.upkeep.journalled.all({ runId, field, kinds }).flatMap(({ text }) => text || []);
  if (tally.conversationIds) {
    const ids = journalled("session_id", "state_completed", "claude_invocation_started")
      .concat(agents().flatMap((agent) => conversationOf(agent)?.id ?? []));
    for (const id of ids) tally.conversationIds.add(id);
  }
  const left = await removeRunFiles(pool, {
    runId,
    createdMs: run.createdMs,
    tasks: taskFoldersOf(runId, loadSettings(store, runId).taskFolderPattern, agents),
    askIds: () => journalled("ask_id", "agent_ask_started"),
  });
  for (const path of left) tally.left.add(path);
}

/** Returns the index of the first run that is still there. */
function deleteSlice(store: Store, runs: TreeMember[], from: number): number {
  store.upkeep.noteDeletion.run();
  let index = from;
  for (let budgetBytes = SLICE_BYTES; index < runs.length && budgetBytes > 0; index++) {
    const run = runs[index]!;
    // Another process may have finished the job, and given the id to a new run.
    if (!store.upkeep.removal.get(run)) continue;
    const { spentBytes, isGone } = store.upkeep.deleteRowsOfRun(run.id, budgetBytes);
    if (!isGone) break;
    budgetBytes -= spentBytes;
  }
  return index;
}
