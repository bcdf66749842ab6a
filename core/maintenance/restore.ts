// Brings a backup into a project, which may be in another folder or on PostgreSQL.

import { basename, dirname, join } from "node:path";
import { RaylineError } from "../base/errors.ts";
import { isInside, namesIn, removeIfThere, statIfThere, syncFolder } from "../base/files.ts";
import type { DaemonPool } from "../base/pool.ts";
import { blobsOf } from "../engine/blobs.ts";
import type { StoredTaskFolder } from "../engine/form.ts";
import { getRun } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import { openEmptyDatabase } from "../store/copy.ts";
import { projectPaths } from "../store/project_paths.ts";
import { openStore, type Store } from "../store/store.ts";
import { openTraceStore } from "../store/traces/store.ts";
import type { Upkeep } from "../store/database.ts";
import { TaskFolder } from "../worker/task_folder.ts";
import {
  Contents,
  filesOf,
  RUN_STORE,
  runsWithFiles,
  type StoreName,
  TRACE_STORE,
} from "./backup.ts";
import { copyFolders } from "./copy_folders.ts";
import { keepDaemonOut } from "./daemon_lock.ts";
import { setAsideDiffering } from "./set_aside.ts";
import { baseDirOf, storedFoldersOf, taskFoldersOf } from "./task_folders.ts";

/** The stores are put in place last, so a restore that was cut short can be run again. */
export async function restore(
  pool: DaemonPool,
  dir: string,
  contents: Contents,
  onSetAside: (path: string) => void = () => {},
): Promise<void> {
  using _ = keepDaemonOut(pool, "nothing was restored", "Stop it first");
  const targets = { [TRACE_STORE]: pool.traceFile, [RUN_STORE]: pool.storeFile };
  const stores = contents.stores.filter((name) => name === TRACE_STORE || pool.hasRuns);
  // SQLite would replay a stray log into the restored file.
  const taken = stores.flatMap((name) => [targets[name], `${targets[name]}-wal`]).find(statIfThere);
  if (taken && !pool.database) throw inTheWay(taken);
  using database = pool.database && openEmptyDatabase(pool.database);

  const oldHomeDir = join(contents.project_dir, basename(pool.homeDir));
  const [oldPaths, paths] = [projectPaths(oldHomeDir), projectPaths(pool.homeDir)];
  const taskDirs = contents.task_dirs.map(({ name, from }) => ({
    name,
    from,
    to: isInside(from, contents.project_dir)
      ? paths.toAbsolute(oldPaths.toStored(from))
      : join(pool.homeDir, "restored", name),
  }));
  // Only the task folders that were outside the project are now at another stored path.
  const moves = new Map(
    taskDirs.filter(({ from }) => !isInside(from, contents.project_dir))
      .map(({ from, to }) => [from, paths.toStored(to)]),
  );

  const draftOf = (name: StoreName) => `${targets[name]}.restoring`;
  const dropDrafts = () => {
    for (const name of stores) {
      for (const ending of ["", "-wal", "-shm"]) removeIfThere(draftOf(name) + ending);
    }
  };
  dropDrafts();
  try {
    for (const name of stores) {
      const from = join(dir, name);
      copyStore(from, draftOf(name));
      if (name === TRACE_STORE) {
        using store = openTraceStore(draftOf(name), { isCopy: true });
        checkSound(store.file, from);
      } else {
        using store = openStore(draftOf(name), { isCopy: true, homeDir: oldHomeDir });
        checkSound(store.upkeep.file, from);
        await adoptRuns(store, moves);
      }
    }
    for (const { name, to } of pool.hasRuns ? taskDirs : []) {
      for await (const path of setAsideDiffering(join(dir, name), to)) onSetAside(path);
      await copyFolders(join(dir, name), namesIn(join(dir, name)), to);
    }
    if (database) {
      const drafts = filesOf(stores, draftOf);
      if (drafts.runs) await storeTaskFolders(drafts.runs, pool.homeDir);
      return database.fill(drafts, pool.homeDir);
    }
    for (const name of stores) {
      Deno.renameSync(draftOf(name), targets[name]);
      syncFolder(dirname(targets[name]));
    }
  } finally {
    dropDrafts();
  }
}

function copyStore(from: string, to: string): void {
  if (!statIfThere(from)?.size) throw damaged(from, "it is missing or empty");
  Deno.mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  Deno.copyFileSync(from, to);
  Deno.chmodSync(to, 0o600);
  using copy = Deno.openSync(to, { write: true });
  copy.syncSync();
}

function checkSound(copy: Upkeep, original: string): void {
  const [damage] = copy.damage();
  if (damage) throw damaged(original, damage);
}

/** `moves` apply to ended runs too, or deleting one would delete the old project's tasks. */
async function adoptRuns(store: Store, moves: Map<string, string>): Promise<void> {
  const { disownProcesses, moveTaskFolders } = store.upkeep.restore;
  // Their steps may be alive still, under the daemon that was backed up.
  await store.transact(() => disownProcesses.run());
  for (const page of moves.size > 0 ? runsWithFiles(store) : []) {
    await store.transact(() => {
      for (const { runId, taskFolderPattern } of page) {
        const from = baseDirOf(taskFolderPattern);
        const to = moves.get(from);
        if (to) moveTaskFolders({ runId, from, to });
      }
    });
  }
}

/** A folder that runs share stays on this machine, since the store keeps files by run. */
async function storeTaskFolders(storeFile: string, homeDir: string): Promise<void> {
  using store = openStore(storeFile, { isCopy: true, homeDir });
  const storeFolder = async (key: StoredTaskFolder) => {
    const blobs = blobsOf(store, key.runId, store.transact);
    const changes = await new TaskFolder(key.dir).changes(blobs);
    if (changes.length > 0) await store.transact(() => store.taskFiles.addRevision(key, changes));
  };
  for (const page of runsWithFiles(store)) {
    const runIds = page.filter((run) =>
      storedFoldersOf(run.runId, run).length === 0 &&
      !taskFoldersOf(run.runId, run.taskFolderPattern, run.agents).areShared
    ).map(({ runId }) => runId);
    await store.transact(() => {
      for (const runId of runIds) store.upkeep.restore.markTaskFoldersStored.run({ runId });
    });
    for (const runId of runIds) {
      const files = describeRun(store, getRun(store, runId)).files()!;
      for (const key of storedFoldersOf(runId, files)) await storeFolder(key);
    }
  }
}

function inTheWay(file: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `${file} exists, and a restore replaces no store`,
    hint: "Move both stores away with their -wal and -shm files, or restore in another folder",
  });
}

function damaged(file: string, cause: string): RaylineError {
  const message = `Cannot restore ${file}: ${cause}`;
  return new RaylineError({ code: "bad_request", message, hint: "Use another backup" });
}
