// A person's fork: a new run that starts at one step of another, which stays as it is.
//
// Its files and rows are copied first, in slices, and the last command makes the run. So a fork is
// whole or absent. What a crash leaves of one is deleted with the original.

import { dirname, join } from "node:path";
import type { Actor } from "../base/actor.ts";
import { RaylineError } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { removeIfThere, statIfThere } from "../base/files.ts";
import type { Core } from "../core.ts";
import { checkMayFork, notePassed } from "../engine/asks/who.ts";
import { budgetOfFork } from "../engine/budgets.ts";
import type { ForkFiles, ForkRequest, PreparedFork } from "../engine/checkpoints.ts";
import { pinChildren, resolveChildren } from "../engine/children.ts";
import { newStoredRunId } from "../engine/definitions.ts";
import type { Engine, Tx } from "../engine/engine.ts";
import type { StoredTaskFolder } from "../engine/form.ts";
import { getRun, runNotFound } from "../engine/runs.ts";
import { copyFolders } from "../maintenance/copy_folders.ts";
import { listOf } from "../maintenance/removal.ts";
import { storedFoldersOf } from "../maintenance/task_folders.ts";
import type { Run, RunLimits } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

const BLOBS_AT_ONCE = 1000;

export interface ForkOptions {
  by?: Actor;
  /** Whether to go ahead though the fork may repeat an `at_most_once` step. */
  isForced?: boolean;
  /** Each that is named replaces the original's. */
  limits?: RunLimits;
  /** A repeat of it gives the run that it made before. */
  idempotencyKey?: string;
  /** Unset keeps the original's. */
  title?: string;
}

/** Gives the new run's id. */
export async function forkRun(
  { runtime: { engine, remote }, shutdown }: Core,
  runId: string,
  request: ForkRequest & ForkOptions,
): Promise<string> {
  const { store, forms } = engine;
  const original = getRun(store, runId);
  const earlier = earlierFork(store, original, request);
  if (earlier) return earlier.id;
  shutdown.refuseIfClosing();
  const prepared = await forms[original.form].prepareFork(store, original, request);
  for (const folder of storedFolders(engine, original)) await remote.files.syncFolder(folder);
  return (await startFork(engine, original, prepared, request)).id;
}

export async function startFork(
  engine: Engine,
  original: Run,
  prepared: PreparedFork,
  options: ForkOptions,
): Promise<Run> {
  const children = await resolveChildren(engine, prepared);
  const forkId = prepared.files?.forkId ?? newStoredRunId(engine.random, engine.clock.nowMs());
  const copied: string[] = [];
  let isStarted = false;
  try {
    checkMayFork(engine.store, options.by, original.id, prepared);
    if (!options.isForced) refuseRepeats(engine.store, original.id, prepared);
    if (prepared.files) await shareBlobs(engine, original.id, prepared.files);
    for (const copy of prepared.copies.slice(0, -1)) {
      await copySlice(engine, original.id, forkId, (tx) => copy(tx, forkId));
    }
    for (const { from, to } of prepared.files?.folders ?? []) {
      if (!statIfThere(from) || Deno.lstatSync(from).isSymlink) continue;
      if (!statIfThere(to)) copied.push(to);
      await copyFolders(from, ["."], to);
    }
    const [run, isNew] = await engine.command((tx) => {
      const earlier = earlierFork(tx.store, original, options);
      if (earlier) return [earlier, false] as const;
      const onCreated = (root: Run) => pinChildren(tx, root, children);
      const fork = begin(tx, original, prepared, options, { id: forkId, onCreated });
      if (prepared.files) copyStoredFiles(tx, storedFolders(engine, original), prepared.files);
      return [fork, true] as const;
    }, options.by);
    isStarted = isNew;
    return run;
  } finally {
    if (!isStarted) copied.forEach(removeIfThere);
  }
}

/** Also records the fork, so that after a crash the original's deletion finds what was copied. */
async function copySlice<T>(
  engine: Engine,
  runId: string,
  forkId: string,
  copy: (tx: Tx) => T,
): Promise<T> {
  await yieldToEventLoop();
  return await engine.command((tx) => {
    keptRun(tx.store, runId);
    tx.store.checkpoints.beginFork.run({ runId, forkId });
    return copy(tx);
  });
}

async function shareBlobs(
  engine: Engine,
  runId: string,
  { forkId, seq }: ForkFiles,
): Promise<void> {
  const { lastBlobOfPage, inheritBlobs } = engine.store.checkpoints;
  const shareAfter = (afterId: number) =>
    copySlice(engine, runId, forkId, () => {
      const { lastId } = lastBlobOfPage.one({ runId, afterId, limit: BLOBS_AT_ONCE });
      if (lastId !== undefined) inheritBlobs.run({ runId, forkId, seq, afterId, lastId });
      return lastId;
    });
  let afterId: number | undefined = 0;
  while (afterId !== undefined) afterId = await shareAfter(afterId);
}

function storedFolders({ store, forms }: Engine, run: Run): StoredTaskFolder[] {
  const files = forms[run.form].describe(store, run.id).files();
  return files ? storedFoldersOf(run.id, files) : [];
}

/** Gives the fork in the store the files that it was given on disk. Their content is shared. */
function copyStoredFiles(
  { store }: Tx,
  originals: StoredTaskFolder[],
  { forkId: runId, folders }: ForkFiles,
): void {
  const copied = new Set(folders.map(({ from }) => from));
  const isCopied = (path: string): boolean =>
    copied.has(path) || (dirname(path) !== path && isCopied(dirname(path)));
  for (const original of originals) {
    const files = store.taskFiles.after.all({ ...original, revision: 0 })
      .filter(({ name, entry }) => entry && isCopied(join(original.dir, name)));
    for (const hash of files.flatMap(({ entry }) => entry?.blobs ?? [])) {
      store.blobs.addRef.run({ runId, hash, seq: 0 });
    }
    if (files.length > 0) store.taskFiles.addRevision({ runId, owner: original.owner }, files);
  }
}

function earlierFork(store: Store, { project }: Run, { idempotencyKey }: ForkOptions) {
  return idempotencyKey === undefined
    ? undefined
    : store.runs.byKey.get({ project, idempotencyKey });
}

function begin(
  tx: Tx,
  { id }: Run,
  prepared: PreparedFork,
  { isForced, limits, idempotencyKey, title }: ForkOptions,
  start: { id: string; onCreated(run: Run): void },
): Run {
  const { store } = tx;
  const original = keptRun(store, id);
  // A live original may have run such a step while its files were copied.
  if (!isForced) refuseRepeats(store, id, prepared);
  const passed = checkMayFork(store, tx.by, id, prepared);
  const maxCostUsd = budgetOfFork(tx.by, original);
  const { project, correlation, maxSteps, timeoutMs } = original;
  const origin = { forkedFromId: id, forkedAt: prepared.stepKey };
  // A small fork has only this one, and so is a single command.
  prepared.copies.at(-1)?.(tx, start.id);
  const run = prepared.start(tx, {
    ...start,
    lineage: { project, correlation, idempotencyKey, origin, title: title || original.title },
    limits: {
      maxSteps: limits?.maxSteps ?? maxSteps,
      maxCostUsd: limits?.maxCostUsd === 0 ? undefined : limits?.maxCostUsd ?? maxCostUsd,
      timeoutMs: limits?.timeoutMs ?? timeoutMs,
    },
  });
  notePassed(store, run.id, passed);
  store.checkpoints.finishFork.run({ runId: id, forkId: run.id });
  store.runValues.set.run({ runId: run.id, name: "fork_notes", value: prepared.notes });
  return run;
}

/** Once a run's deletion has begun, some of what was read from it may be gone. */
function keptRun(store: Store, id: string): Run {
  const run = getRun(store, id);
  if (store.upkeep.removal.get(run)) throw runNotFound(id);
  return run;
}

function refuseRepeats(store: Store, runId: string, { repeats }: PreparedFork): void {
  const steps = store.checkpoints.onceSteps.all({ runId }).filter(repeats);
  const names = new Set(
    steps.map(({ stepKey, topKey }) => topKey === stepKey ? stepKey : `${stepKey} in ${topKey}`),
  );
  if (names.size === 0) return;
  throw new RaylineError({
    code: "conflict",
    message: `The fork may repeat at_most_once steps that have run already: ${listOf(names)}`,
    hint: "Fork at a later step. To run them again, fork with --force",
    details: { reason: "repeats_at_most_once", step_keys: [...names] },
  });
}
