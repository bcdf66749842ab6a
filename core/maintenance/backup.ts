// What a backup's folder holds, and how it is taken and restored.

import { basename, dirname, join, relative } from "node:path";
import * as z from "zod";
import { rfc3339 } from "../base/clock.ts";
import { explain, RaylineError } from "../base/errors.ts";
import { isInside, namesIn, removeIfThere, statIfThere, syncFolder } from "../base/files.ts";
import type { DaemonPool } from "../base/pool.ts";
import { parseOrRefuse } from "../base/validation.ts";
import { blobsOf } from "../engine/blobs.ts";
import type { StoredFiles, StoredTaskFolder } from "../engine/form.ts";
import { getRun } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import { copyStores, openEmptyDatabase, type StoreFiles } from "../store/copy.ts";
import { projectPaths } from "../store/project_paths.ts";
import { openStore, type Store } from "../store/store.ts";
import { openTraceStore } from "../store/traces/store.ts";
import type { Upkeep } from "../store/database.ts";
import { spawnBash } from "../worker/processes/bash.ts";
import { syncFileSystems } from "../worker/syncing.ts";
import { TaskFolder } from "../worker/task_folder.ts";
import { keepDaemonOut } from "./daemon_lock.ts";
import { setAsideDiffering } from "./set_aside.ts";
import { baseDirOf, storedFoldersOf, taskFoldersOf } from "./task_folders.ts";

export const RUN_STORE = "ray.runs.db";
export const TRACE_STORE = "ray.db";
const CONTENTS = "backup.json";
const RUNS_READ_AT_ONCE = 500;

const Contents = z.object({
  format: z.literal(1, "is of a newer ray"),
  taken_at: z.string(),
  project_dir: z.string().startsWith("/"),
  stores: z.array(z.enum([RUN_STORE, TRACE_STORE])),
  /** Each folder of the backup that holds task folders, and where it was copied from. */
  task_dirs: z.array(z.object({ name: z.string().regex(/^tasks(-\d+)?$/), from: z.string() })),
});

type Contents = z.infer<typeof Contents>;
type StoreName = Contents["stores"][number];

/** Written last, so that a backup that was cut short is never taken for a whole one. */
async function writeContents(dir: string, contents: Contents): Promise<void> {
  await syncFileSystems(dir);
  const text = `${JSON.stringify(contents, null, 2)}\n`;
  Deno.writeTextFileSync(join(dir, CONTENTS), text, { createNew: true, mode: 0o600 });
  await syncFileSystems(dir);
}

export function readContents(dir: string): Contents {
  try {
    return parseOrRefuse(Contents, JSON.parse(Deno.readTextFileSync(join(dir, CONTENTS))));
  } catch (error) {
    throw new RaylineError({
      code: "bad_request",
      message: `${dir} is not a whole backup: ${explain(error)}`,
      hint: "Name a folder that ray backup finished writing",
    });
  }
}

function* runsWithFiles(store: Store): Generator<(StoredFiles & { runId: string })[]> {
  for (let before = Number.MAX_SAFE_INTEGER;;) {
    const page = store.runs.newestStateRuns.all({ before, limit: RUNS_READ_AT_ONCE });
    if (page.length === 0) return;
    before = page.at(-1)!.ordinal;
    yield page.map((run) => ({ runId: run.id, ...describeRun(store, run).files()! }));
  }
}

export interface BackedUp {
  stores: string[];
  taskFolders: number;
  /** Task folders that hold the project's own files, or the backup. */
  skipped: string[];
}

/** Works beside a running daemon, which it only reads. A failure leaves `dir` empty. */
export async function backUp(
  pool: DaemonPool,
  projectDir: string,
  dir: string,
  nowMs: number,
): Promise<BackedUp> {
  const exists = (file: string) => (pool.database ?? statIfThere(file)) !== undefined;
  const hasRuns = pool.hasRuns && exists(pool.storeFile);
  const hasTraces = exists(pool.traceFile);
  if (!hasRuns && !hasTraces) throw nothingToBackUp(pool);
  if (statIfThere(dir)?.isDirectory === false || namesIn(dir).length > 0) throw inUse(dir);
  Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
  try {
    const stores: Contents["stores"] = [];
    if (hasRuns) stores.push(RUN_STORE);
    if (hasTraces) stores.push(TRACE_STORE);
    await copyStores(
      pool.database ?? { runs: pool.storeFile, traces: pool.traceFile },
      filesOf(stores, (name) => join(dir, name)),
      pool.homeDir,
    );
    const done: BackedUp = { stores, taskFolders: 0, skipped: [] };
    const taskDirs = hasRuns ? await copyTaskFolders(pool, dir, done) : [];
    const origin = { taken_at: rfc3339(nowMs), project_dir: projectDir };
    await writeContents(dir, { format: 1, ...origin, stores, task_dirs: taskDirs });
    return done;
  } catch (error) {
    for (const name of namesIn(dir)) removeIfThere(join(dir, name));
    throw error;
  }
}

function filesOf(stores: Contents["stores"], pathOf: (name: StoreName) => string): StoreFiles {
  const [runs, traces] = ([RUN_STORE, TRACE_STORE] as const)
    .map((name) => stores.includes(name) ? pathOf(name) : undefined);
  return { runs, traces };
}

async function copyTaskFolders(
  { homeDir }: DaemonPool,
  dir: string,
  done: BackedUp,
): Promise<Contents["task_dirs"]> {
  const taskDirs: Contents["task_dirs"] = [];
  for (const [from, folders] of taskFoldersByBase(join(dir, RUN_STORE), homeDir)) {
    const names: string[] = [];
    for (const folder of folders) {
      if (isInside(homeDir, folder) || isInside(dir, folder)) done.skipped.push(folder);
      else if (statIfThere(folder)) names.push(relative(from, folder));
    }
    const name = taskDirs.length === 0 ? "tasks" : `tasks-${taskDirs.length + 1}`;
    await copyFolders(from, names, join(dir, name));
    taskDirs.push({ name, from });
    done.taskFolders += names.length;
  }
  return taskDirs;
}

function taskFoldersByBase(storeFile: string, homeDir: string): Map<string, Set<string>> {
  using store = openStore(storeFile, { isCopy: true, homeDir });
  const byBase = new Map<string, Set<string>>();
  for (const run of runsWithFiles(store).flatMap((page) => page)) {
    const { baseDir, folders } = taskFoldersOf(run.runId, run.taskFolderPattern, run.agents);
    const known = byBase.get(baseDir) ?? new Set();
    for (const folder of folders) known.add(folder);
    byBase.set(baseDir, known);
  }
  return byBase;
}

function nothingToBackUp({ traceFile, storeFile }: DaemonPool): RaylineError {
  return new RaylineError({
    code: "not_found",
    message: `There is nothing to back up: neither ${storeFile} nor ${traceFile} exists`,
    hint: "Run this in the daemon's project, with the --data and --runs-data that it has",
  });
}

function inUse(dir: string): RaylineError {
  const message = `${dir} is not an empty folder`;
  return new RaylineError({ code: "conflict", message, hint: "Name a new one for each backup" });
}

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

// Our permissions refuse to make links, so tar copies. It keeps links as links, and modes too.
// GNU tar's status 1 says only that a live step changed a file meanwhile. From any other, such as
// the bsdtar of macOS, it says that a file was missed.
const COPY = `
case $(tar --version 2>/dev/null) in *"GNU tar"*) tolerated=1 ;; *) tolerated=0 ;; esac
tar -C "$1" -cf - --null -T - | tar -C "$2" -xpf -
statuses=("\${PIPESTATUS[@]}")
[ "\${statuses[0]}" -le $tolerated ] && [ "\${statuses[1]}" = 0 ]`;

/** Copies the paths `names`, which start from `fromDir`, to the same places under `toDir`, durably. */
export async function copyFolders(fromDir: string, names: string[], toDir: string): Promise<void> {
  Deno.mkdirSync(toDir, { recursive: true, mode: 0o700 });
  if (names.length === 0) return;
  const child = spawnBash(COPY, {
    args: [fromDir, toDir],
    env: { PATH: Deno.env.get("PATH") ?? "" },
    stdin: "piped",
    stdout: "null",
    stderr: "piped",
  });
  const list = new Blob(names.map((name) => `./${name}\0`));
  // If tar stops reading, its own message says why.
  const sent = list.stream().pipeTo(child.stdin).catch(() => {});
  const [{ success }, complaint] = await Promise.all([
    child.status,
    new Response(child.stderr).text(),
    sent,
  ]);
  if (success) return await syncFileSystems(toDir);
  throw new RaylineError({
    code: "unavailable",
    message: `Cannot copy the task folders in ${fromDir}: ${complaint.trim().slice(0, 500)}`,
    hint: "Check the disk's free space, and that this user may read them",
  });
}
