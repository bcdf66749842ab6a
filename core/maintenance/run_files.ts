// Deleting what a state run keeps outside the store.

import { dirname, join, relative } from "node:path";
import { isAbsent, isInside, namesIn, removeIfThere, syncFolder } from "../base/files.ts";
import { debugDirOf, type Pool, taskRevisionsDirOf } from "../base/pool.ts";
import { askFolderOf } from "../engine/asks/folder.ts";
import { fileNameOf } from "../runtime.ts";
import type { TaskFolders } from "./task_folders.ts";

const GENERATED_ID = /^workflow_\d{4}-\d\d-\d\d_[\d_-]+$/;
/** A file system's clock is coarser than ours. */
const BIRTH_SLACK_MS = 2000;

export interface RunFiles {
  runId: string;
  createdMs: number;
  tasks: TaskFolders;
  askIds(): string[];
}

/** Resolves with what was left, each as a path and the reason. */
export async function removeRunFiles(pool: Pool, run: RunFiles): Promise<string[]> {
  const { runId, tasks: { baseDir, folders, areShared } } = run;
  const left: (string | undefined)[] = [
    await removeUnder(pool.homeDir, debugDirOf(pool, runId), false),
    await removeUnder(pool.homeDir, taskRevisionsDirOf(pool, runId), false),
    await removeUnder(pool.poolDir, join(pool.poolDir, "scratch", fileNameOf(runId)), false),
  ];
  const askIds = areShared ? run.askIds() : [];
  for (const folder of folders) {
    for (const askId of askIds) left.push(await removeUnder(baseDir, askFolderOf(folder, askId)));
    const sharing = areShared ? "other runs share it" : otherUseOf(pool, run, folder);
    left.push(sharing ? `${folder} (${sharing})` : await removeUnder(baseDir, folder));
  }
  return left.filter((path) => path !== undefined);
}

/** Its folder goes with the last of the runs that were set aside together. */
export function removeSetAsideFile(file: string): void {
  removeIfThere(file);
  if (namesIn(dirname(file)).length === 0) removeIfThere(dirname(file));
}

/** With a pattern such as `../{{workflow_id}}`, a chosen id may name an unrelated folder. */
function otherUseOf(pool: Pool, { runId, createdMs }: RunFiles, folder: string) {
  if (isInside(pool.storeFile, folder)) return "it holds the store";
  if (GENERATED_ID.test(runId) || isInside(folder, join(pool.homeDir, "tasks"))) return;
  try {
    const bornMs = Deno.lstatSync(folder).birthtime?.getTime() ?? 0;
    if (bornMs < createdMs - BIRTH_SLACK_MS) return "it was there before the run";
  } catch (error) {
    if (!isAbsent(error)) return reasonFor(error);
  }
}

/** `baseDir` may be the operator's link. A link below it may be a step's, and is not followed. */
async function removeUnder(
  baseDir: string,
  path: string,
  refusesLinks = true,
): Promise<string | undefined> {
  try {
    const { isSymlink } = Deno.lstatSync(path);
    const parent = dirname(path);
    const direct = join(Deno.realPathSync(baseDir), relative(baseDir, parent));
    if (refusesLinks && Deno.realPathSync(parent) !== direct) {
      return `${path} (it is behind a link)`;
    }
    // This removes links, and does not follow them.
    await Deno.remove(path, { recursive: true });
    // The run's rows go next, so nothing would delete files that a power cut brought back.
    syncFolder(parent);
    if (isSymlink) return `what ${path} linked to`;
  } catch (error) {
    if (!isAbsent(error)) return `${path} (${reasonFor(error)})`;
  }
}

function reasonFor(error: unknown): string {
  return error instanceof Deno.errors.NotCapable
    ? "ray is not granted it: see --allow-write"
    : `it could not be deleted: ${(error as Error).name}`;
}
