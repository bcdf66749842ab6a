// On PostgreSQL a run may have left files on every daemon that has led. So the daemon that deletes it
// notes in the database where they are, and each of the others removes its own copies.
//
// A run's mere absence would not do as the sign: a daemon that is given the wrong database, or an
// older backup, would then empty its disk.
//
// A run that `--clean` sets aside is a file on one daemon, which may no longer lead when the run is
// due to go. So it is noted at once, and whichever daemon leads then turns the note into a deletion.

import { basename, dirname, join, relative } from "node:path";
import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { namesIn, statIfThere, textIfThere } from "../base/files.ts";
import { DAY_MS } from "../base/limits.ts";
import type { Pool } from "../base/pool.ts";
import { getRun } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import type { DeletedFiles, SetAsideRun } from "../store/postgres/leader.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { TreeMember } from "../store/upkeep.ts";
import { NO_BLOBS } from "../worker/blobs.ts";
import { machineId } from "../worker/machine_id.ts";
import { UnsyncedMarker } from "../worker/workspace/power_cut.ts";
import { Worktree, type WorktreeSpec } from "../worker/workspace/worktree.ts";
import type { RemovalContext, RemovalReport } from "./removal.ts";
import { removeRunFiles, removeSetAsideFile } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

const KEPT_MS = 365 * DAY_MS;
const RUNS_AT_ONCE = 20;

/** Call once the runs are marked for removal, while their rows still say where their files are. */
export async function noteDeletedFiles(
  store: Store,
  pool: Pool,
  runs: TreeMember[],
): Promise<void> {
  const { leader } = store;
  if (!leader || runs.length === 0) return;
  const deletedBy = await ownIdOf(pool);
  for (const run of runs) {
    await yieldToEventLoop();
    if (!store.runs.byId.get(run)) continue;
    const row = { runId: run.id, deletedBy, files: filesOf(store, run) };
    store.commitDeletion(() => leader.deletedFiles.insert.run(row));
  }
}

/** Resolves with what notes the runs, to be called in the command that deletes their rows. */
export async function prepareSetAsideNotes(
  store: Store,
  pool: Pool,
  runs: { id: string; file: string }[],
  setAsideMs: number,
): Promise<() => void> {
  const { leader } = store;
  if (!leader) return () => {};
  const setAsideBy = await ownIdOf(pool);
  const rows = runs.map(({ id: runId, file }) => {
    const run = getRun(store, runId);
    const { project, correlation: { user_id: userId } } = run;
    const files = { ...filesOf(store, run), setAsideFile: relative(pool.poolDir, file) };
    return { runId, project, userId, setAsideBy, setAsideMs, files };
  });
  return () => rows.forEach((row) => leader.setAside.insert.run(row));
}

/** Deletes set-aside runs from every daemon. Call after deleting those that are in this pool. */
export async function removeNotedSetAside(
  { store, pool, signal }: RemovalContext,
  isMeant: (run: SetAsideRun) => boolean,
  report: RemovalReport,
): Promise<void> {
  const { leader } = store;
  const meant = leader?.setAside.all.all().filter(isMeant) ?? [];
  if (!leader || meant.length === 0) return;
  const ownId = await ownIdOf(pool);
  for (const { id, runId, setAsideBy: deletedBy, files } of meant) {
    await yieldToEventLoop();
    signal.throwIfAborted();
    store.commitDeletion(() => {
      leader.setAside.delete.run({ id });
      leader.deletedFiles.insert.run({ runId, deletedBy, files });
    });
    if (deletedBy !== ownId) report.runs++;
  }
  while (await removeDeletedFiles(store, pool, report.left)) signal.throwIfAborted();
}

function ownIdOf(pool: Pool): Promise<string> {
  return machineId(pool.poolDir, Deno.env.toObject());
}

function filesOf(store: Store, run: TreeMember | Run): DeletedFiles {
  const stored = describeRun(store, run).files();
  const tasks = stored && taskFoldersOf(run.id, stored.taskFolderPattern, stored.agents);
  const worktrees = stored?.worktrees() ?? [];
  return withPaths({ createdMs: run.createdMs, tasks, worktrees }, store.paths.toStored);
}

export async function expireDeletedFiles(store: Store): Promise<void> {
  const { leader } = store;
  if (leader) await store.transact(() => leader.deletedFiles.deleteOlder.run({ ageMs: KEPT_MS }));
}

/** Deals with the next few runs. Resolves with whether there were any. What stays is added to `left`. */
export async function removeDeletedFiles(
  store: Store,
  pool: Pool,
  left: Set<string>,
): Promise<boolean> {
  const { leader } = store;
  if (!leader) return false;
  const markFile = join(pool.poolDir, "deleted-up-to");
  const mark = textIfThere(markFile) ?? "";
  const markOf = ({ id, deletedMs }: { id: number; deletedMs: number }) => `${id} ${deletedMs}`;
  // A mark of another database names no row of this one.
  const [marked] = leader.deletedFiles.after.all({ id: (parseInt(mark) || 0) - 1, limit: 1 });
  const id = marked && markOf(marked) === mark ? marked.id : 0;
  const rows = leader.deletedFiles.after.all({ id, limit: RUNS_AT_ONCE });
  if (rows.length === 0) return false;

  const ownId = await ownIdOf(pool);
  for (const { runId, deletedBy, files } of rows) {
    const { createdMs, tasks, worktrees } = withPaths(files, store.paths.toAbsolute);
    const isIdReused = (store.runs.byId.get({ id: runId })?.createdMs ?? createdMs) !== createdMs;
    const setAsideFile = files.setAsideFile && join(pool.poolDir, files.setAsideFile);
    const isSetAsideHere = setAsideFile && statIfThere(setAsideFile);
    // What this machine left when it deleted the run, or set it aside, was left for a reason.
    const isOwn = deletedBy === ownId;
    if (tasks && !isIdReused && (!isOwn || isSetAsideHere)) {
      const stay = [
        ...await removeRunFiles(pool, { runId, createdMs, tasks, askIds: () => [] }),
        ...isOwn
          ? worktrees.filter(({ dir }) => statIfThere(dir)).map(({ dir }) =>
            `${dir} (it has no checkpoint)`
          )
          : await discardCopies(worktrees),
      ];
      for (const path of stay) left.add(path);
    }
    if (isSetAsideHere) removeSetAsideFile(setAsideFile);
  }
  Deno.writeTextFileSync(markFile, markOf(rows.at(-1)!));
  return true;
}

/** Removes the copies of these worktrees that this daemon had when it led. Resolves with what stays. */
export async function discardCopies(worktrees: WorktreeSpec[]): Promise<string[]> {
  const left: string[] = [];
  for (const spec of worktrees) {
    const { dir } = spec;
    if (statIfThere(dir) || new UnsyncedMarker(spec).isSet()) {
      await new Worktree(spec, NO_BLOBS, Deno.env.toObject()).discard()
        .catch((error: unknown) => left.push(`${dir} (${explain(error)})`));
    }
    for (const name of namesIn(dirname(dir))) {
      if (!name.startsWith(`${basename(dir)}.outdated-`)) continue;
      left.push(`${join(dirname(dir), name)} (it has work that no checkpoint held)`);
    }
  }
  return left;
}

function withPaths(
  { createdMs, tasks, worktrees }: DeletedFiles,
  convert: (path: string) => string,
): DeletedFiles {
  return {
    createdMs,
    tasks: tasks &&
      { ...tasks, baseDir: convert(tasks.baseDir), folders: tasks.folders.map(convert) },
    worktrees: worktrees.map(({ repository, subfolder, base, branch, dir }) => ({
      ...{ subfolder, base, branch },
      repository: convert(repository),
      dir: convert(dir),
    })),
  };
}
