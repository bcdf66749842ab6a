// What goes with age: ended runs, debug output, and the copies made before an upgrade.

import { rm } from "node:fs/promises";
import { join } from "node:path";
import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { isAbsent, namesIn, statIfThere } from "../base/files.ts";
import { DAY_MS, DEBUG_OUTPUT_MS } from "../base/limits.ts";
import { debugDirOf, type Pool, upgradeCopyOf } from "../base/pool.ts";
import { type ListKey, RUN_STATUSES } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { type RemovalReport, TREES_AT_ONCE } from "./removal.ts";

export const UPGRADE_COPY_LIFE_MS = 7 * DAY_MS;
const FOLDERS_CHECKED_AT_ONCE = 200;

/** The roots that ended before `beforeMs`, in batches that are each read when asked for. */
export function* endedRoots(store: Store, project: string, beforeMs: number): Generator<string[]> {
  for (const status of RUN_STATUSES) {
    if (status === "running") continue;
    const filter = { project, status, beforeMs, limit: TREES_AT_ONCE };
    for (let mark: ListKey | undefined = { updatedMs: 0, id: "" }; mark;) {
      const page: ListKey[] = store.upkeep.endedRoots.all({ ...filter, ...mark });
      if (page.length > 0) yield page.map(({ id }) => id);
      mark = page.at(-1);
    }
  }
}

/** Both pools keep their debug output in one folder, so only this store's runs are touched. */
export async function expireDebugOutput(pool: Pool, store: Store, nowMs: number): Promise<void> {
  for (const [index, id] of namesIn(join(pool.homeDir, "debug")).entries()) {
    if (index % FOLDERS_CHECKED_AT_ONCE === 0) await yieldToEventLoop();
    const endedMs = store.runs.byId.get({ id })?.endedMs;
    if (endedMs !== undefined && endedMs <= nowMs - DEBUG_OUTPUT_MS) {
      await removeDebugOutput(pool, id);
    }
  }
}

export async function removeDebugOutput(pool: Pool, runId: string): Promise<void> {
  await Deno.remove(debugDirOf(pool, runId), { recursive: true }).catch((error: unknown) => {
    if (!isAbsent(error)) throw error;
  });
}

/** The copy of a store from before its upgrade still holds what has been deleted since. */
export async function removeUpgradeCopies(
  storeFiles: string[],
  report: RemovalReport,
  madeBeforeMs = Infinity,
): Promise<void> {
  for (const copy of storeFiles.map(upgradeCopyOf)) {
    try {
      const file = statIfThere(copy);
      if (file && Number(file.mtime) < madeBeforeMs) await rm(copy, { force: true });
    } catch (error) {
      report.left.add(`${copy} (${explain(error)})`);
    }
  }
}
