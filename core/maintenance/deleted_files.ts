// On PostgreSQL a run may have left files on every daemon that has led. So the daemon that deletes it
// notes in the database where they are, and each of the others removes its own copies.
//
// A run's mere absence would not do as the sign: a daemon that is given the wrong database, or an
// older backup, would then empty its disk.

import { basename, dirname, join } from "node:path";
import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { namesIn, statIfThere, textIfThere } from "../base/files.ts";
import { DAY_MS } from "../base/limits.ts";
import type { Pool } from "../base/pool.ts";
import { describeRun } from "../forms/describe.ts";
import type { DeletedFiles } from "../store/postgres/leader.ts";
import type { Store } from "../store/store.ts";
import type { TreeMember } from "../store/upkeep.ts";
import { NO_BLOBS } from "../worker/blobs.ts";
import { machineId } from "../worker/machine_id.ts";
import { OwnDir } from "../worker/workspace/own_dir.ts";
import { Worktree, type WorktreeSpec } from "../worker/workspace/worktree.ts";
import { removeRunFiles } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

const KEPT_MS = 365 * DAY_MS;
const RUNS_AT_ONCE = 20;

/** Call once the runs are marked for removal, while their rows still say where their files are. */
export async function noteDeletedFiles(
  store: Store,
  pool: Pool,
  runs: TreeMember[],
): Promise<void> {
  const { leader, paths } = store;
  if (!leader || runs.length === 0) return;
  const deletedBy = await machineId(pool.poolDir, Deno.env.toObject());
  for (const run of runs) {
    await yieldToEventLoop();
    const { id: runId, createdMs } = run;
    const stored = store.runs.byId.get(run) && describeRun(store, run).files();
    if (!stored) continue;
    const tasks = taskFoldersOf(runId, stored.taskFolderPattern, stored.agents);
    const files = withPaths({ createdMs, tasks, worktrees: stored.worktrees() }, paths.toStored);
    store.commitDeletion(() => leader.deletedFiles.insert.run({ runId, deletedBy, files }));
  }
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

  const ownId = await machineId(pool.poolDir, Deno.env.toObject());
  for (const { runId, deletedBy, files } of rows) {
    const { createdMs, tasks, worktrees } = withPaths(files, store.paths.toAbsolute);
    const isIdReused = (store.runs.byId.get({ id: runId })?.createdMs ?? createdMs) !== createdMs;
    // What this machine left when it deleted the run was left for a reason.
    if (deletedBy === ownId || isIdReused) continue;
    for (const path of await removeRunFiles(pool, { runId, createdMs, tasks, askIds: () => [] })) {
      left.add(path);
    }
    for (const path of await discardCopies(worktrees)) left.add(path);
  }
  Deno.writeTextFileSync(markFile, markOf(rows.at(-1)!));
  return true;
}

/** Removes the copies of these worktrees that this daemon had when it led. Resolves with what stays. */
export async function discardCopies(worktrees: WorktreeSpec[]): Promise<string[]> {
  const left: string[] = [];
  for (const spec of worktrees) {
    const { dir } = spec;
    if (statIfThere(dir) || new OwnDir(dir).isUnsynced()) {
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
    tasks: { ...tasks, baseDir: convert(tasks.baseDir), folders: tasks.folders.map(convert) },
    worktrees: worktrees.map(({ repository, subfolder, base, branch, dir }) => ({
      ...{ subfolder, base, branch },
      repository: convert(repository),
      dir: convert(dir),
    })),
  };
}
