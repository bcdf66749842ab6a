import { rfc3339 } from "../../base/clock.ts";
import { RaylineError } from "../../base/errors.ts";
import { statIfThere } from "../../base/files.ts";
import { type DaemonPool, type Pool, storeFilesOf } from "../../base/pool.ts";
import { type SharedLimit, unmatchedWorkflows } from "../../base/shared_limits.ts";
import { NO_TABLES_HINT } from "../../store/postgres/messages.ts";
import { openStore, type Store } from "../../store/store.ts";
import { openTraceStore } from "../../store/traces/store.ts";
import type { Upkeep } from "../../store/database.ts";
import { DEFAULT_ENGINE_CONFIG } from "../../engine/engine.ts";
import { noWorkerCause, noWorkerFix, workerCommand } from "../../engine/no_worker.ts";
import { queuesOfWorker, readyNamedQueues } from "../../engine/queue.ts";
import { isDaemonRunning } from "../daemon_lock.ts";
import { counted, type Finding } from "./finding.ts";

export const STORE_FIX =
  "Move both stores away with their -wal and -shm files, then run ray restore DIR on a backup";
const TRACES_FIX = "Move it away with its -wal and -shm files. Runs are unharmed, and " +
  "ray restore DIR --runs-data off brings back only a backup's traces";
const DATABASE_FIX = "Run REINDEX SCHEMA rayline in it";
const UNSAVED_FIX = "Move it away with its -wal and -shm files. No backup holds its runs";

const LOOK = { readOnly: true, busyTimeoutMs: 2000 };
/** A healthy daemon notes its progress through the outbox a few seconds late. */
const OUTBOX_LATE_MS = 15_000;

export function* checkRuns(
  pool: DaemonPool,
  workflowCount: number,
  nowMs: number,
): Generator<Finding> {
  if (!pool.hasRuns) return yield { status: "skipped", message: "--runs-data is off" };
  using store = lookAtRuns(pool);
  yield store
    ? soundness(store.upkeep.file, pool.database ? DATABASE_FIX : STORE_FIX)
    : notMadeYet(pool.database ? "The database's tables" : pool.storeFile);
  const unused = pool.database ? storeFilesOf(pool).filter(statIfThere) : [];
  if (unused.length > 0) {
    yield {
      status: "warn",
      message: "The stores from before PostgreSQL are still here, and no erasure reaches them",
      fix: `Delete ${unused.join(", ")}`,
    };
  }
  const { definitionVersions = 0, runningRuns = 0 } = store?.upkeep.counts.one() ?? {};
  yield {
    status: "ok",
    message: `${counted(definitionVersions, "definition version")}, ${
      counted(runningRuns, "running run")
    }`,
    counts: { definition_versions: definitionVersions, running_runs: runningRuns },
  };
  if (definitionVersions + workflowCount === 0) {
    yield {
      status: "warn",
      message: "No definition is stored and no workflow was found, so nothing can be started",
      fix: "Name a folder of workflows with --root DIR, or register a definition with the SDK",
    };
  }
  if (store && runningRuns > 0 && !isServed(pool, store)) {
    const message = "No daemon is running, so these runs stand still";
    yield { status: "warn", message, fix: "Start ray serve" };
  } else if (store && runningRuns > 0) {
    yield* checkWorkers(store);
    yield* checkQueues(store, nowMs);
  }
}

/** `idsOnDisk` is unset if no root was read, and then any id might be a state workflow's. */
export function* checkLimits(
  pool: DaemonPool,
  limits: SharedLimit[],
  idsOnDisk: string[] | undefined,
): Generator<Finding> {
  if (limits.length === 0) return yield { status: "skipped", message: "The config has none" };
  if (!idsOnDisk) return yield { status: "skipped", message: "No --root was read" };
  using store = pool.hasRuns ? lookAtRuns(pool) : undefined;
  const stored = store?.definitions.ids.all().map(({ id }) => id) ?? [];
  const unmatched = unmatchedWorkflows(limits, [...idsOnDisk, ...stored]);
  for (const { cause, fix } of unmatched) yield { status: "warn", message: cause, fix };
  if (unmatched.length === 0) yield { status: "ok", message: counted(limits.length, "limit") };
}

export function* checkTraces({ traceFile, database }: DaemonPool): Generator<Finding> {
  if (database) return yield { status: "skipped", message: "They are in the runs' database" };
  if (!statIfThere(traceFile)) return yield notMadeYet(traceFile);
  using store = openTraceStore(traceFile, LOOK);
  yield soundness(store.file, TRACES_FIX);
}

export function* checkOutbox(pool: DaemonPool, nowMs: number): Generator<Finding> {
  using store = pool.hasRuns ? lookAtRuns(pool) : undefined;
  if (!store) return yield { status: "skipped", message: "There is no run store" };
  const { count, oldestMs = nowMs } = store.outbox.backlog.one();
  const message = `${counted(count, "journal row")} not yet in the trace store`;
  if (nowMs - oldestMs < OUTBOX_LATE_MS) {
    return yield { status: "ok", message, counts: { waiting_rows: count } };
  }
  yield {
    status: "warn",
    message: `${message}, since ${rfc3339(oldestMs)}`,
    fix: isServed(pool, store)
      ? `Runs are unharmed. Check that ${
        pool.database ? "the database" : pool.traceFile
      } is sound, not locked, and has room`
      : "Start ray serve, which writes them",
  };
}

export function* checkCommandLinePool({ storeFile }: Pool): Generator<Finding> {
  if (!statIfThere(storeFile)) return yield { status: "skipped", message: "No run was made yet" };
  using store = openStore(storeFile, LOOK);
  yield soundness(store.upkeep.file, UNSAVED_FIX);
}

/** Unset if no daemon has made it yet. */
function lookAtRuns({ database, storeFile, homeDir }: DaemonPool): Store | undefined {
  if (!database && !statIfThere(storeFile)) return undefined;
  try {
    return openStore(database ?? storeFile, { ...LOOK, homeDir });
  } catch (error) {
    if (!(error instanceof RaylineError && error.hint === NO_TABLES_HINT)) throw error;
  }
}

/** A database's daemon may be on another machine. */
function isServed(pool: DaemonPool, { leader }: Store): boolean {
  return leader?.isLockHeld() ?? isDaemonRunning(pool);
}

function soundness(file: Upkeep, fix: string): Finding {
  const damage = file.damage().join("; ").replaceAll("\n", " ");
  if (damage) return { status: "fault", message: `${file.name} is damaged: ${damage}`, fix };
  const megabytes = (file.sizeBytes() / 1e6).toFixed(1);
  const message = `${file.name} is sound: format ${file.formatVersion()}, ${megabytes} MB`;
  return { status: "ok", message };
}

function notMadeYet(path: string): Finding {
  return { status: "ok", message: `${path} will be made by ray serve` };
}

/** Only a running daemon knows its workers, so this gives what it last stored. */
function* checkWorkers(store: Store): Generator<Finding> {
  for (const version of store.unservedVersions.all.all()) {
    const since = `Its runs in the project ${version.project} wait, since ${
      rfc3339(version.sinceMs)
    }`;
    yield {
      status: "warn",
      message: `${noWorkerCause(version, version.stepKey)}. ${since}`,
      fix: noWorkerFix(store, version),
    };
  }
}

/** A worker that is there would have taken the step by now, unless it is busy with others. */
function* checkQueues(store: Store, nowMs: number): Generator<Finding> {
  const busy = store.queue.withProcess.all({})
    .flatMap(({ leaseOwner }) => leaseOwner ? queuesOfWorker(leaseOwner) : []);
  for (const { queue, runId, createdMs } of readyNamedQueues(store)) {
    if (busy.includes(queue)) continue;
    if (nowMs - createdMs < DEFAULT_ENGINE_CONFIG.leaseTtlMs) {
      const message = `${runId} has just begun to wait for a worker of the queue "${queue}". ` +
        "ray workers says whether it has one";
      yield { status: "ok", message };
      continue;
    }
    yield {
      status: "warn",
      message: `No worker is taking the steps of the queue "${queue}". ` +
        `${runId} has waited since ${rfc3339(createdMs)}`,
      fix: `Unless ray workers lists one for it, start one with: ${workerCommand(queue)}`,
    };
  }
}
