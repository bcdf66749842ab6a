// Deleting ended run trees: the one way for retention, erasure, prune and DELETE /runs/{id}.
//
// A tree is first marked, which keeps it from being reopened. Its files go next, while its rows
// still say where they are; then its rows, in slices, and the root with its mark last of all. So
// after a crash the mark is still there, and `finishRemovals` goes through the same steps again.

import { yieldToEventLoop } from "../base/event_loop.ts";
import { KiB } from "../base/limits.ts";
import type { Pool } from "../base/pool.ts";
import type { StoredFiles } from "../engine/form.ts";
import { describeRun } from "../forms/describe.ts";
import type { Store } from "../store/store.ts";
import type { TreeMember } from "../store/upkeep.ts";
import type { Tracing } from "../traces/tracing.ts";
import { discardCopies, noteDeletedFiles } from "./deleted_files.ts";
import { removeRunFiles } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

export const TREES_AT_ONCE = 100;
const SLICE_BYTES = 256 * KiB;
const MAX_NAMED = 20;

export interface RemovalContext {
  store: Store;
  pool: Pool;
  signal: AbortSignal;
  /** A run that has just been cancelled may have steps that have not exited, and still write. */
  stepsEnded?(runId: string): Promise<void>;
  onRemoved?(): void;
}

export interface RemovalReport {
  /** Children included. */
  runs: number;
  /** The roots of the trees that were left whole, since a run of theirs is live. */
  liveRootIds: string[];
  /** The files that were left, each with the reason. */
  left: Set<string>;
  /** If set, the ids of the runs' conversations with an agent CLI are added to it. */
  conversationIds?: Set<string>;
}

export function newReport(): RemovalReport {
  return { runs: 0, liveRootIds: [], left: new Set() };
}

export function listOf(names: Iterable<string>): string {
  const all = [...names];
  const more = all.length > MAX_NAMED ? ` and ${all.length - MAX_NAMED} more` : "";
  return all.slice(0, MAX_NAMED).join(", ") + more;
}

export function leftOnDisk({ left }: RemovalReport): string | undefined {
  return left.size > 0 ? `Left on disk: ${listOf(left)}.` : undefined;
}

/**
 * Resolves with the deleted trees' trace ids. A tree is spared if, after a retry, its root has ended
 * again since `endedBeforeMs`.
 */
export async function removeTrees(
  context: RemovalContext,
  rootIds: string[],
  report: RemovalReport,
  endedBeforeMs = Infinity,
): Promise<string[]> {
  const { store, signal } = context;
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
  report.liveRootIds.push(...liveRootIds);
  const withFiles = runs.filter((run) => describeRun(store, run).hasProcesses);
  await noteDeletedFiles(store, context.pool, withFiles);
  for (const run of withFiles) {
    await context.stepsEnded?.(run.id);
    await yieldToEventLoop();
    signal.throwIfAborted();
    if (store.upkeep.removal.get(run)) await removeFiles(context, run, report);
  }
  for (let next = 0; next < runs.length;) {
    await yieldToEventLoop();
    signal.throwIfAborted();
    next = store.commitDeletion(() => deleteSlice(store, runs, next));
  }
  report.runs += runs.length;
  if (runs.length > 0) context.onRemoved?.();
  return [...new Set(runs.map(({ traceId }) => traceId))];
}

/** Finishes the deletions that a crash interrupted. */
export async function finishRemovals(
  context: RemovalContext,
  report: RemovalReport,
): Promise<void> {
  const rootIds = context.store.upkeep.removalsAfter.all({ rootId: "" }).map((row) => row.rootId);
  if (rootIds.length > 0) await removeTrees(context, rootIds, report);
}

async function removeFiles(
  { store, pool }: RemovalContext,
  run: TreeMember,
  report: RemovalReport,
): Promise<void> {
  const files = store.runs.byId.get(run) && describeRun(store, run).files();
  if (!files) return;
  if (report.conversationIds) {
    for (const id of files.conversationIds()) report.conversationIds.add(id);
  }
  const left = [
    ...await removeRunFiles(pool, {
      runId: run.id,
      createdMs: run.createdMs,
      tasks: taskFoldersOf(run.id, files.taskFolderPattern, files.agents),
      askIds: files.askIds,
    }),
    ...await removeUnfinishedForks({ store, pool }, run, files),
    ...await files.removeWorktrees(),
  ];
  // If the run ended under another leader, the store counts this daemon's copy as removed.
  const isLeft = (dir: string) => left.some((path) => path.startsWith(`${dir} (`));
  if (store.leader) {
    left.push(...await discardCopies(files.worktrees().filter(({ dir }) => !isLeft(dir))));
  }
  for (const path of left) report.left.add(path);
}

/** Removes what was copied for the run's forks that a crash cut short. Resolves with what is left. */
export async function removeUnfinishedForks(
  { store, pool }: Pick<RemovalContext, "store" | "pool">,
  { id, createdMs }: Pick<TreeMember, "id" | "createdMs">,
  { taskFolderPattern, agents }: StoredFiles,
): Promise<string[]> {
  const left: string[] = [];
  for (const { forkId: runId } of store.checkpoints.unfinishedForks.all({ runId: id })) {
    const tasks = taskFoldersOf(runId, taskFolderPattern, agents);
    // Nothing is copied into a folder that all runs share.
    if (tasks.areShared) continue;
    left.push(...await removeRunFiles(pool, { runId, createdMs, tasks, askIds: () => [] }));
  }
  return left;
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

/** Shrinks a pool's files and wipes them. Resolves with false if that must be done again. */
export async function compactStores(
  store: Store | undefined,
  traces: Pick<Tracing, "compact"> | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  const unwiped = store?.upkeep.unwiped.get();
  const areWiped = ![
    await store?.upkeep.file.compact(signal),
    await traces?.compact(signal),
  ].includes(false);
  if (areWiped && unwiped) store?.commitDeletion(() => store.upkeep.noteWiped.run(unwiped));
  return areWiped;
}
