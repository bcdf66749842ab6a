import { join, relative } from "node:path";
import { rfc3339 } from "../../base/clock.ts";
import { RaylineError } from "../../base/errors.ts";
import { isInside, removeIfThere, statIfThere } from "../../base/files.ts";
import type { DaemonPool } from "../../base/pool.ts";
import { loadAgents } from "../../forms/state/agent.ts";
import { loadSettings } from "../../forms/state/settings.ts";
import { openStore } from "../../store/store.ts";
import { openTraceStore } from "../../store/traces/store.ts";
import { namesIn } from "../paths.ts";
import { taskFoldersOf } from "../task_folders.ts";
import { type Contents, RUN_STORE, stateRunPages, TRACE_STORE, writeContents } from "./contents.ts";
import { copyFolders } from "./copy_folders.ts";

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
  const hasRuns = pool.hasRuns && statIfThere(pool.storeFile) !== undefined;
  const hasTraces = statIfThere(pool.traceFile) !== undefined;
  if (!hasRuns && !hasTraces) throw nothingToBackUp(pool);
  if (statIfThere(dir)?.isDirectory === false || namesIn(dir).length > 0) throw inUse(dir);
  Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
  try {
    const stores: Contents["stores"] = [];
    // In this order the copy may repeat a span, which is harmless, but cannot miss one.
    if (hasRuns) {
      using store = openStore(pool.storeFile, { readOnly: true, homeDir: pool.homeDir });
      await store.upkeep.file.copyTo(join(dir, RUN_STORE));
      stores.push(RUN_STORE);
    }
    if (hasTraces) {
      using store = openTraceStore(pool.traceFile, { readOnly: true, mayUpgrade: true });
      await store.file.copyTo(join(dir, TRACE_STORE));
      stores.push(TRACE_STORE);
    }
    const done: BackedUp = { stores, taskFolders: 0, skipped: [] };
    const taskDirs = hasRuns ? await copyTaskFolders(pool, dir, done) : [];
    const origin = { taken_at: rfc3339(nowMs), project_dir: projectDir };
    writeContents(dir, { format: 1, ...origin, stores, task_dirs: taskDirs });
    return done;
  } catch (error) {
    for (const name of namesIn(dir)) removeIfThere(join(dir, name));
    throw error;
  }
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
  for (const { id } of stateRunPages(store).flatMap((page) => page)) {
    const pattern = loadSettings(store, id).taskFolderPattern;
    const { baseDir, folders } = taskFoldersOf(id, pattern, () => loadAgents(store, id));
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
