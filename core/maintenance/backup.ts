// What a backup's folder holds, and how it is taken.

import { join, relative } from "node:path";
import * as z from "zod";
import { rfc3339 } from "../base/clock.ts";
import { explain, RaylineError } from "../base/errors.ts";
import { isInside, namesIn, removeIfThere, statIfThere } from "../base/files.ts";
import type { DaemonPool } from "../base/pool.ts";
import { parseOrRefuse } from "../base/validation.ts";
import type { StoredFiles } from "../engine/form.ts";
import { describeRun } from "../forms/describe.ts";
import { copyStores, type StoreFiles } from "../store/copy.ts";
import { openStore, type Store } from "../store/store.ts";
import { syncFileSystems } from "../worker/syncing.ts";
import { copyFolders } from "./copy_folders.ts";
import { taskFoldersOf } from "./task_folders.ts";

export const RUN_STORE = "ray.runs.db";
export const TRACE_STORE = "ray.db";
const CONTENTS = "backup.json";
const RUNS_READ_AT_ONCE = 500;

export const Contents = z.object({
  format: z.literal(1, "is of a newer ray"),
  taken_at: z.string(),
  project_dir: z.string().startsWith("/"),
  stores: z.array(z.enum([RUN_STORE, TRACE_STORE])),
  /** Each folder of the backup that holds task folders, and where it was copied from. */
  task_dirs: z.array(z.object({ name: z.string().regex(/^tasks(-\d+)?$/), from: z.string() })),
});

export type Contents = z.infer<typeof Contents>;
export type StoreName = Contents["stores"][number];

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

export function* runsWithFiles(store: Store): Generator<(StoredFiles & { runId: string })[]> {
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

export function filesOf(
  stores: Contents["stores"],
  pathOf: (name: StoreName) => string,
): StoreFiles {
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
