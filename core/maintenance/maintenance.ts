// The daemon's deletions: the hourly sweep, the erasure of a user, and the deletion of chosen runs.

import { RaylineError } from "../base/errors.ts";
import type { DaemonPool } from "../base/pool.ts";
import { stillCleaningUp } from "../engine/endings.ts";
import type { Engine, Tx } from "../engine/engine.ts";
import { setTimer } from "../engine/timers.ts";
import type { Runtime } from "../runtime.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Tracing } from "../traces/tracing.ts";
import { eraseUser, type Erasure } from "./erasure.ts";
import {
  compactStores,
  leftOnDisk,
  newReport,
  type RemovalContext,
  type RemovalReport,
  removeTrees,
} from "./removal.ts";
import { type Retention, sweep } from "./sweep.ts";

const SWEEP_EVERY_MS = 60 * 60 * 1000;

/** What the daemon's deletions work with. */
export interface MaintenanceContext extends RemovalContext {
  pool: DaemonPool;
  engine: Engine;
  tracing: Tracing;
  /** Shrinks both files and wipes them. Resolves with false if that must be done again. */
  compact(): Promise<boolean>;
  expireWorktrees(): Promise<void>;
}

export interface MaintenanceOptions {
  retention?: Retention;
}

export interface Maintenance extends AsyncDisposable {
  erase(project: string, userId: string): Promise<Erasure>;
  /** Deletes an ended run with its children, files and trace. Resolves with what was left. */
  deleteRun(run: Run): Promise<string | undefined>;
  /** The same for several roots. One that has been retried meanwhile is left, and reported. */
  deleteRuns(project: string, rootIds: string[]): Promise<RemovalReport>;
  /** Resolves when the work that is under way is done. */
  settled(): Promise<void>;
}

export function startMaintenance(
  { runtime, pool, tracing }: { runtime: Runtime; pool: DaemonPool; tracing: Tracing },
  { retention = {} }: MaintenanceOptions = {},
): Maintenance {
  const { engine, worker, worktrees } = runtime;
  const { store } = engine;
  const stopping = new AbortController();
  const { signal } = stopping;
  const inProgress = new Set<Promise<unknown>>();
  const context: MaintenanceContext = {
    engine,
    store,
    pool,
    tracing,
    signal,
    stepsEnded: (runId) => worker.stepsEnded(runId).then(() => worktrees.closed(runId)),
    expireWorktrees: () => worktrees.closeDue(),
    onRemoved: () => engine.topics.publish("deleted"),
    // The outbox's thread reads the run store, which would keep its log from being emptied.
    compact: coalesced(() => tracing.withoutThread(() => compactStores(store, tracing, signal))),
  };
  const runSweep = coalesced(() => sweep(context, retention));

  function track<T>(work: Promise<T>): Promise<T> {
    const ended = work.catch(() => {}).finally(() => inProgress.delete(ended));
    inProgress.add(ended);
    return work;
  }

  const sweepAt = (tx: Tx, dueMs: number) => setTimer(tx, { kind: "upkeep", stepKey: "", dueMs });
  engine.systemTimers.set("upkeep", (tx) => {
    sweepAt(tx, tx.nowMs + SWEEP_EVERY_MS);
    track(runSweep());
  });
  const sweepNow = () => track(engine.commandWithRetry((tx) => sweepAt(tx, tx.nowMs), signal));
  // The first sweep is at once: a crash may have interrupted one, or the daemon may stop early.
  sweepNow();
  const stopWatchingClock = engine.clock.onSetBack?.(sweepNow);

  const settled = async () => void await Promise.all(inProgress);
  return {
    erase: (project, userId) => track(eraseUser(context, project, userId)),
    deleteRun: (run) => track(deleteRun(context, run)),
    deleteRuns: (project, rootIds) => track(deleteRuns(context, project, rootIds)),
    settled,
    [Symbol.asyncDispose]() {
      stopWatchingClock?.();
      stopping.abort(new RaylineError({ code: "unavailable", message: "The daemon is stopping" }));
      return settled();
    },
  };
}

/** Runs `work` one call at a time. All the calls made during one run share the next run. */
function coalesced<T>(work: () => Promise<T>): () => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next) return next;
    next = last.then(() => {
      next = undefined;
      return work();
    });
    last = next.catch(() => {});
    return next;
  };
}

/** Throws the reason why the run cannot be deleted, if there is one. */
export function checkDeletable(store: Store, run: Run): void {
  if (run.parentId !== undefined) {
    const message = `run "${run.id}" is a step of "${run.rootId}", and goes only with that run`;
    throw new RaylineError({ code: "conflict", message });
  }
  if (run.ending) throw stillCleaningUp(run.id);
  if (run.status === "running" || store.runs.runningDescendants.get(run)) throw stillActive(run.id);
}

export function stillActive(runId: string): RaylineError {
  const message = `run "${runId}" is still active`;
  return new RaylineError({ code: "conflict", message, hint: "Cancel it first" });
}

async function deleteRun(context: MaintenanceContext, run: Run): Promise<string | undefined> {
  checkDeletable(context.store, run);
  const report = await deleteRuns(context, run.project, [run.id]);
  if (report.liveRootIds.length > 0) throw stillActive(run.id);
  return leftOnDisk(report);
}

/** The next sweep shrinks and wipes the files, once for all such deletions. */
async function deleteRuns(
  context: MaintenanceContext,
  project: string,
  rootIds: string[],
): Promise<RemovalReport> {
  const { tracing, signal, engine } = context;
  const report = newReport();
  const traceIds = await removeTrees(context, rootIds, report);
  await tracing.deleteTraces({ project, signal }, traceIds).catch(engine.report);
  return report;
}
