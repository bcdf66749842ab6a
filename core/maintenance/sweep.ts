// The daemon's hourly work.

import { yieldToEventLoop } from "../base/event_loop.ts";
import { statIfThere } from "../base/files.ts";
import { DAY_MS, DEBUG_OUTPUT_MS } from "../base/limits.ts";
import { defaultCommandLinePool, storesOfProject } from "../base/pool.ts";
import { OlderFormatError } from "../store/sqlite/errors.ts";
import { projectsBy } from "../store/projects.ts";
import { openStore } from "../store/store.ts";
import { abandonedRuns, isStillPooled, removeAbandoned } from "./abandoned.ts";
import { expireDeletedFiles, removeDeletedFiles, removeNotedSetAside } from "./deleted_files.ts";
import { expireDeliveries } from "./deliveries.ts";
import {
  endedRoots,
  expireDebugOutput,
  removeDebugOutput,
  removeUpgradeCopies,
  UPGRADE_COPY_LIFE_MS,
} from "./expiry.ts";
import type { MaintenanceContext } from "./maintenance.ts";
import {
  finishRemovals,
  leftOnDisk,
  newReport,
  type RemovalReport,
  removeTrees,
} from "./removal.ts";

export interface Retention {
  /** For the projects that set none. Unset keeps everything. */
  days?: number;
  daysByProject?: ReadonlyMap<string, number>;
  /** The audit log has its own, since it is often wanted long after the data. */
  auditDays?: number;
}

type CutoffOf = (project: string) => number | undefined;

/** One part that fails, as with a broken trace store, does not keep the others from their work. */
export async function sweep(context: MaintenanceContext, retention: Retention): Promise<void> {
  const { engine, store, pool, tracing, signal } = context;
  const { days, daysByProject, auditDays } = retention;
  const nowMs = engine.clock.nowMs();
  const report = newReport();
  const cutoffOf: CutoffOf = (project) => {
    const keptDays = daysByProject?.get(project) ?? days;
    return keptDays && nowMs - keptDays * DAY_MS;
  };
  const shortestDays = Math.min(days ?? Infinity, ...daysByProject?.values() ?? []);
  const expires = shortestDays < Infinity;
  const parts = [
    () => finishRemovals(context, report),
    async () => {
      while (await removeDeletedFiles(store, pool, report.left)) signal.throwIfAborted();
      await expireDeletedFiles(store);
    },
    () => expires && expireRuns(context, cutoffOf, report),
    () => expires && expireTraces(context, cutoffOf),
    () => pool.hasRuns && expireAbandoned(context, cutoffOf, shortestDays, report),
    async () => {
      for (const project of projectsBy(store.deliveries.projectAfter)) {
        await expireDeliveries(context, project, nowMs, cutoffOf(project));
      }
    },
    () => auditDays && tracing.audit.deleteBefore(nowMs - auditDays * DAY_MS, signal),
    () => context.expireWorktrees(),
    () => expireDebugOutput(pool, store, nowMs),
    () => expireCommandLineOutput(context, nowMs),
    () => removeUpgradeCopies(storesOfProject(pool), report, nowMs - UPGRADE_COPY_LIFE_MS),
    async () => await needsCompacting(context) && context.compact(),
  ];
  for (const part of parts) {
    try {
      await part();
    } catch (error) {
      if (signal.aborted) return;
      engine.report(error);
    }
  }
  const left = leftOnDisk(report);
  if (left) engine.report(new Error(`Retention could not delete everything. ${left}`));
}

/** A file that needs a full wipe gets it now, so that no erasure has to wait for one. */
async function needsCompacting({ store, tracing }: MaintenanceContext): Promise<boolean> {
  return store.upkeep.unwiped.get() !== undefined || !store.upkeep.file.isAllWiped() ||
    !await tracing.isAllWiped();
}

async function expireRuns(
  context: MaintenanceContext,
  cutoffOf: CutoffOf,
  report: RemovalReport,
): Promise<void> {
  for (const project of projectsBy(context.store.upkeep.projectAfter)) {
    const cutoffMs = cutoffOf(project);
    if (cutoffMs === undefined) continue;
    for (const rootIds of endedRoots(context.store, project, cutoffMs)) {
      await removeTrees(context, rootIds, report, cutoffMs);
    }
  }
}

async function expireTraces(context: MaintenanceContext, cutoffOf: CutoffOf): Promise<void> {
  const { store, tracing, signal } = context;
  for (const project of await tracing.projects()) {
    const cutoffMs = cutoffOf(project);
    if (cutoffMs === undefined) continue;
    const { traces, scores } = await tracing.deleteOldTraces({ project, signal }, cutoffMs);
    if (traces + scores > 0) store.commitDeletion(() => store.upkeep.noteDeletion.run());
  }
}

/** A run that was set aside counts as having ended then. */
async function expireAbandoned(
  context: MaintenanceContext,
  cutoffOf: CutoffOf,
  shortestDays: number,
  report: RemovalReport,
): Promise<void> {
  for (const setAside of abandonedRuns(context.pool)) {
    await yieldToEventLoop();
    const { runId, setAsideMs } = setAside;
    const ageMs = context.engine.clock.nowMs() - setAsideMs;
    if (ageMs >= DEBUG_OUTPUT_MS && !isStillPooled(context.store, setAside)) {
      await removeDebugOutput(context.pool, runId);
    }
    if (ageMs > shortestDays * DAY_MS) {
      const isExpired = (run: { project: string }) => setAsideMs < (cutoffOf(run.project) ?? 0);
      await removeAbandoned(context, setAside, isExpired, report);
    }
  }
  await removeNotedSetAside(
    context,
    (run) => run.setAsideMs < (cutoffOf(run.project) ?? 0),
    report,
  );
}

async function expireCommandLineOutput({ pool: { homeDir } }: MaintenanceContext, nowMs: number) {
  const pool = defaultCommandLinePool(homeDir);
  if (!statIfThere(pool.storeFile)) return;
  try {
    using store = openStore(pool.storeFile, { readOnly: true, busyTimeoutMs: 250 });
    await expireDebugOutput(pool, store, nowMs);
  } catch (error) {
    // The command line upgrades its own store, as the user whose conversations it must import.
    if (!(error instanceof OlderFormatError)) throw error;
  }
}
