// The runs that `--clean` set aside, each as abandoned/<timestamp>/<run id>.json.

import { basename, dirname, join } from "node:path";
import { isAbsent, removeIfThere } from "../base/files.ts";
import type { Pool } from "../base/pool.ts";
import type { Store } from "../store/store.ts";
import { type Leavings, readLeavings, type RunHead } from "./abandoned_file.ts";
import { namesIn } from "./paths.ts";
import type { Remover, Tally } from "./removal.ts";
import { removeRunFiles } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

export interface Abandoned {
  file: string;
  runId: string;
  /** NaN if its folder was renamed. */
  setAsideMs: number;
}

export function abandonedRuns({ poolDir }: Pool): Abandoned[] {
  const dir = join(poolDir, "abandoned");
  return namesIn(dir).flatMap((stamp) =>
    namesIn(join(dir, stamp)).filter((name) => /^[\w-]+\.json$/.test(name)).map((name) => ({
      file: join(dir, stamp, name),
      runId: basename(name, ".json"),
      setAsideMs: Date.parse(stamp.replace(/T(\d\d)-(\d\d)-/, "T$1:$2:")),
    }))
  );
}

/** A crash in the middle of `--clean` leaves a file beside the run itself, which then goes on. */
export function isStillPooled(store: Store, { runId }: Abandoned): boolean {
  return store.runs.byId.get({ id: runId }) !== undefined;
}

/** Deletes the run if `isMeant` says so. Its file goes last, since it is what names the others. */
export async function removeAbandoned(
  { pool, store }: Remover,
  setAside: Abandoned,
  isMeant: (run: RunHead) => boolean,
  tally: Tally,
): Promise<void> {
  const { file, runId } = setAside;
  const leavings = await readLeavings(file, isMeant).catch((error: unknown) => {
    if (!isAbsent(error)) tally.left.add(`${file} (it cannot be read as a run)`);
  });
  if (!leavings) return;
  if (!isStillPooled(store, setAside)) {
    await removeFiles({ pool, store }, runId, leavings, tally);
    tally.runs++;
  }
  removeIfThere(file);
  if (namesIn(dirname(file)).length === 0) removeIfThere(dirname(file));
}

async function removeFiles(
  { pool, store }: Pick<Remover, "pool" | "store">,
  runId: string,
  leavings: Leavings,
  tally: Tally,
): Promise<void> {
  const { taskFolderPattern, agents, askIds, conversationIds } = leavings;
  if (taskFolderPattern === undefined) return;
  const left = await removeRunFiles(pool, {
    runId,
    createdMs: Infinity,
    tasks: taskFoldersOf(runId, store.paths.toAbsolute(taskFolderPattern), () => agents),
    askIds: () => [...askIds],
  });
  for (const path of left) tally.left.add(path);
  for (const id of conversationIds) tally.conversationIds?.add(id);
}
