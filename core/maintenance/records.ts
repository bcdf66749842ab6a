// What the daemon keeps account of, and what it forgets: audit, retention, erasure and deletion.

import { RaylineError } from "../base/errors.ts";
import type { DaemonPool } from "../base/pool.ts";
import type { Tx } from "../engine/engine.ts";
import { setTimer } from "../engine/timers.ts";
import type { Runtime } from "../runtime.ts";
import type { Run } from "../store/runs.ts";
import type { Tracing } from "../traces/tracing.ts";
import { compactStores } from "./compaction.ts";
import { eraseUser, type Erasure } from "./erasure.ts";
import { type Keeper, leftOnDisk } from "./keeper.ts";
import { newTally, removeTrees } from "./removal.ts";
import { type Retention, sweep } from "./sweep.ts";

const SWEEP_EVERY_MS = 60 * 60 * 1000;

export interface RecordsOptions {
  retention?: Retention;
}

export interface Records extends AsyncDisposable {
  erase(project: string, userId: string): Promise<Erasure>;
  /** Deletes an ended run with its children, files and trace. Resolves with what was left. */
  deleteRun(run: Run): Promise<string | undefined>;
  /** Resolves when the work that is under way is done. */
  settled(): Promise<void>;
}

export function openRecords(
  { runtime, pool, tracing }: { runtime: Runtime; pool: DaemonPool; tracing: Tracing },
  { retention = {} }: RecordsOptions = {},
): Records {
  const { engine, runner } = runtime;
  const { store } = engine;
  const stopping = new AbortController();
  const { signal } = stopping;
  const underWay = new Set<Promise<unknown>>();
  const keeper: Keeper = {
    engine,
    store,
    pool,
    tracing,
    signal,
    stepsEnded: (runId) => runner.stepsEnded(runId),
    onRemoved: () => engine.topics.publish("deleted"),
    // The outbox's thread reads the run store, which would keep its log from being emptied.
    compact: inTurns(() => tracing.withoutThread(() => compactStores(store, tracing, signal))),
  };
  const sweepInTurn = inTurns(() => sweep(keeper, retention));

  function track<T>(work: Promise<T>): Promise<T> {
    const ended = work.catch(() => {}).finally(() => underWay.delete(ended));
    underWay.add(ended);
    return work;
  }

  const sweepAt = (tx: Tx, dueMs: number) => setTimer(tx, { kind: "upkeep", stepKey: "", dueMs });
  engine.chores.set("upkeep", (tx) => {
    sweepAt(tx, tx.nowMs + SWEEP_EVERY_MS);
    track(sweepInTurn());
  });
  const sweepNow = () => track(engine.insist((tx) => sweepAt(tx, tx.nowMs), signal));
  // At once, for what a crash left half deleted and for a daemon that is never up for an hour.
  sweepNow();
  const stopWatchingClock = engine.clock.onSetBack?.(sweepNow);

  const settled = async () => void await Promise.all(underWay);
  return {
    erase: (project, userId) => track(eraseUser(keeper, project, userId)),
    deleteRun: (run) => track(deleteRun(keeper, run)),
    settled,
    [Symbol.asyncDispose]() {
      stopWatchingClock?.();
      stopping.abort(new RaylineError({ code: "unavailable", message: "The daemon is stopping" }));
      return settled();
    },
  };
}

/** One at a time. Those who call while it works share the next turn. */
function inTurns<T>(work: () => Promise<T>): () => Promise<T> {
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

/** The next sweep shrinks and wipes the files, once for all such deletions. */
async function deleteRun(keeper: Keeper, run: Run): Promise<string | undefined> {
  if (run.parentId !== undefined) {
    const message = `run "${run.id}" is a step of "${run.rootId}", and goes only with that run`;
    throw new RaylineError({ code: "conflict", message });
  }
  const tally = newTally();
  const traceIds = await removeTrees(keeper, [run.id], tally);
  if (tally.liveRootIds.length > 0) {
    const message = `run "${run.id}" is still active`;
    throw new RaylineError({ code: "conflict", message, hint: "Cancel it first" });
  }
  const { tracing, signal, engine } = keeper;
  await tracing.deleteTraces({ project: run.project, signal }, traceIds).catch(engine.report);
  return leftOnDisk(tally);
}
