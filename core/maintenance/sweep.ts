// The daemon's hourly work.

import { yieldToEventLoop } from "../base/event_loop.ts";
import { statIfThere } from "../base/files.ts";
import { DAY_MS } from "../base/limits.ts";
import { defaultCommandLinePool, storesOfProject } from "../base/pool.ts";
import { projectsBy } from "../store/projects.ts";
import { openStore } from "../store/store.ts";
import { abandonedRuns, isStillPooled, removeAbandoned } from "./abandoned.ts";
import { DEBUG_OUTPUT_MS, endedRoots, expireDebugOutput, removeDebugOutput } from "./expiry.ts";
import { type Keeper, leftOnDisk } from "./keeper.ts";
import { finishRemovals, newTally, removeTrees, type Tally } from "./removal.ts";
import { removeUpgradeCopies, UPGRADE_COPY_LIFE_MS } from "./upgrade_copies.ts";

export interface Retention {
  /** For the projects that set none. Unset keeps everything. */
  days?: number;
  daysByProject?: ReadonlyMap<string, number>;
  /** The audit log has its own, since it is often wanted long after the data. */
  auditDays?: number;
}

type CutoffOf = (project: string) => number | undefined;

/** One part that fails, as with a broken trace store, does not keep the others from their work. */
export async function sweep(keeper: Keeper, retention: Retention): Promise<void> {
  const { engine: { clock, report }, store, pool, tracing, signal } = keeper;
  const { days, daysByProject, auditDays } = retention;
  const nowMs = clock.nowMs();
  const tally = newTally();
  const cutoffOf: CutoffOf = (project) => {
    const keptDays = daysByProject?.get(project) ?? days;
    return keptDays && nowMs - keptDays * DAY_MS;
  };
  const shortestDays = Math.min(days ?? Infinity, ...daysByProject?.values() ?? []);
  const expires = shortestDays < Infinity;
  const parts = [
    () => finishRemovals(keeper, tally),
    () => expires && expireRuns(keeper, cutoffOf, tally),
    () => expires && expireTraces(keeper, cutoffOf),
    () => pool.hasRuns && expireAbandoned(keeper, cutoffOf, shortestDays, tally),
    () => auditDays && tracing.audit.deleteBefore(nowMs - auditDays * DAY_MS, signal),
    () => expireDebugOutput(pool, store, nowMs),
    () => expireCommandLineOutput(keeper, nowMs),
    () => removeUpgradeCopies(storesOfProject(pool), tally, nowMs - UPGRADE_COPY_LIFE_MS),
    async () => await needsCompacting(keeper) && keeper.compact(),
  ];
  for (const part of parts) {
    try {
      await part();
    } catch (error) {
      if (signal.aborted) return;
      report(error);
    }
  }
  const left = leftOnDisk(tally);
  if (left) report(new Error(`Retention could not delete everything. ${left}`));
}

/** A file that must be read whole is read now, and not when an erasure is waiting for it. */
async function needsCompacting({ store, tracing }: Keeper): Promise<boolean> {
  return store.upkeep.unwiped.get() !== undefined || !store.upkeep.file.isAllWiped() ||
    !await tracing.isAllWiped();
}

async function expireRuns(keeper: Keeper, cutoffOf: CutoffOf, tally: Tally): Promise<void> {
  for (const project of projectsBy(keeper.store.upkeep.projectAfter)) {
    const cutoffMs = cutoffOf(project);
    if (cutoffMs === undefined) continue;
    for (const rootIds of endedRoots(keeper.store, project, cutoffMs)) {
      await removeTrees(keeper, rootIds, tally, cutoffMs);
    }
  }
}

async function expireTraces(keeper: Keeper, cutoffOf: CutoffOf): Promise<void> {
  const { store, tracing, signal } = keeper;
  for (const project of await tracing.projects()) {
    const cutoffMs = cutoffOf(project);
    if (cutoffMs === undefined) continue;
    const { traces, scores } = await tracing.deleteOldTraces({ project, signal }, cutoffMs);
    if (traces + scores > 0) store.commitDeletion(() => store.upkeep.noteDeletion.run());
  }
}

/** A run that was set aside counts as having ended then. */
async function expireAbandoned(
  keeper: Keeper,
  cutoffOf: CutoffOf,
  shortestDays: number,
  tally: Tally,
): Promise<void> {
  for (const setAside of abandonedRuns(keeper.pool)) {
    await yieldToEventLoop();
    const { runId, setAsideMs } = setAside;
    const ageMs = keeper.engine.clock.nowMs() - setAsideMs;
    if (ageMs >= DEBUG_OUTPUT_MS && !isStillPooled(keeper.store, setAside)) {
      await removeDebugOutput(keeper.pool, runId);
    }
    if (ageMs > shortestDays * DAY_MS) {
      const isExpired = (run: { project: string }) => setAsideMs < (cutoffOf(run.project) ?? 0);
      await removeAbandoned(keeper, setAside, isExpired, tally);
    }
  }
}

async function expireCommandLineOutput({ pool: { homeDir } }: Keeper, nowMs: number) {
  const pool = defaultCommandLinePool(homeDir);
  if (!statIfThere(pool.storeFile)) return;
  using store = openStore(pool.storeFile, { readOnly: true, busyTimeoutMs: 250 });
  await expireDebugOutput(pool, store, nowMs);
}
