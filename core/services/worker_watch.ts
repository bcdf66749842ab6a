// Notices when the runs of a version or a queue wait for a worker that is not there, and says so once:
// in the log, to the webhook, and for a version in the store, where `ray doctor` reads it.
//
// It checks shortly after a run changes or a timer fires, and once per lease TTL while any step is
// ready to be claimed. An idle daemon is not woken for it.

import type { JsonObject } from "../base/json.ts";
import type { Core } from "../core.ts";
import { isTransient, type Recorded, type Tx } from "../engine/engine.ts";
import { readyNamedQueues, readyNodes, readyQueues } from "../engine/queue.ts";
import type { ProjectQueue, QueueHead } from "../store/queue.ts";
import type { Store } from "../store/store.ts";
import {
  hasLimits,
  nodeKeysOf,
  setServed,
  setUnserved,
  type WorkerNode,
} from "../engine/limits/places.ts";
import { noWorkerCause, noWorkerFix, noWorkerOfQueue } from "../engine/no_worker.ts";
import type { Notifier } from "./notifications.ts";

/** Also the shortest time between two checks, so that a busy daemon checks once a second. */
const CHECK_DELAY_MS = 1000;
/** Workers may run different code, so the next one to claim may have the step that one lacked. */
const REFUSALS_BEFORE_REPORT = 3;

/** A step that has no worker. One such step is reported for each version. */
interface UnservedStep extends ProjectQueue {
  runId: string;
  stepKey: string;
  /** It is not reported sooner, because its worker may just be restarting. */
  reportAtMs: number;
}

export function watchForMissingWorkers(
  core: Pick<Core, "runtime" | "presence" | "startedMs" | "log">,
  notifier?: Notifier,
): AsyncDisposable {
  const { runtime: { engine, remote }, presence, log } = core;
  const { store, clock, config } = engine;
  /** By version, the latest step that workers were leased and called `unservable`. */
  const refused = new Map<string, UnservedStep>();
  /** The queues of `ray worker` that have been reported, and still have no worker. */
  let reportedQueues = new Set<string>();
  let alarm: { atMs: number; cancel(): void } | undefined;
  let checking = Promise.resolve();
  let isStopped = false;

  function checkBy(atMs: number): void {
    if (isStopped || atMs >= (alarm?.atMs ?? Infinity)) return;
    alarm?.cancel();
    alarm = { atMs, cancel: clock.alarm(atMs, wake) };
  }

  function wake(): void {
    alarm = undefined;
    checking = checking.then(check).catch((error: unknown) => {
      if (!isTransient(error)) engine.report(error);
      checkBy(clock.nowMs() + config.leaseTtlMs);
    });
  }

  async function check(): Promise<void> {
    const nowMs = clock.nowMs();
    const queues = [...readyQueues(store)];
    for (const [key, step] of refused) if (!isStillRefused(store, step)) refused.delete(key);
    const waiting = new Map(refused);
    for (const queue of queues) {
      const step = stepWithNoWorker(queue, nowMs);
      if (step && !waiting.has(keyOf(queue))) waiting.set(keyOf(queue), step);
    }
    // A timer that fires can queue a step without writing to the journal.
    const [timer] = store.timers.earliest.all({ limit: 1 });
    if (timer) checkBy(Math.max(timer.dueMs, nowMs) + CHECK_DELAY_MS);
    const named = [...readyNamedQueues(store)];
    if (queues.length + named.length > 0) {
      checkBy(nowMs + Math.max(config.leaseTtlMs, CHECK_DELAY_MS));
    }
    const unserved = named.filter((head) => isOverdue(head, nowMs) && !remote.serves(head.queue));
    await recordChanges(waiting, nowMs);
    await reportQueues(unserved);
    if (hasLimits(engine)) {
      await freeUnusedPlaces([...unservedNodes(queues, nowMs), ...unserved], nowMs);
    }
  }

  /** Until then, its worker may just be restarting. */
  function isOverdue({ createdMs }: { createdMs: number }, nowMs: number): boolean {
    return Math.max(createdMs, core.startedMs) + config.leaseTtlMs <= nowMs;
  }

  function unservedNodes(queues: ProjectQueue[], nowMs: number): WorkerNode[] {
    return queues.flatMap((queue) =>
      readyNodes(store, queue)
        .filter((head) => isOverdue(head, nowMs) && !presence.hasWorker(queue, head.nodeId, nowMs))
        .map(({ nodeId }) => ({ ...queue, nodeId })).toArray()
    );
  }

  async function reportQueues(unserved: QueueHead[]): Promise<void> {
    for (const { queue, runId, stepKey } of unserved) {
      if (reportedQueues.has(queue)) continue;
      const [message, facts] = [noWorkerOfQueue(queue), { queue, step_key: stepKey }];
      await engine.command((tx) => notify(tx, runId, message, facts));
      log({ level: "warn", event: "worker_missing", message, fields: { ...facts, run_id: runId } });
    }
    reportedQueues = new Set(unserved.map(({ queue }) => queue));
  }

  /** A step that has no worker must not keep a shared limit's place from one that has. */
  async function freeUnusedPlaces(unserved: WorkerNode[], nowMs: number): Promise<void> {
    const keys = new Set(unserved.flatMap(nodeKeysOf));
    const served = store.limitQueues.unservedNodes.all().filter(({ nodeKey }) =>
      !keys.has(nodeKey)
    );
    if (served.length + unserved.length === 0) return;
    await engine.command((tx) => {
      for (const node of unserved) setUnserved(tx, node);
      for (const { nodeKey } of served) setServed(tx, nodeKey);
    });
    checkBy(nowMs + Math.max(config.leaseTtlMs, CHECK_DELAY_MS));
  }

  function stepWithNoWorker(queue: ProjectQueue, nowMs: number): UnservedStep | undefined {
    const step = readyNodes(store, queue)
      .find(({ nodeId }) => !presence.hasWorker(queue, nodeId, nowMs));
    if (!step) return undefined;
    const { runId, stepKey, createdMs } = step;
    // If new code is running and cannot serve the step, the deploy is over and waiting is useless.
    const isAfterDeploy = createdMs >= core.startedMs && presence.isNamed(queue, nowMs);
    const graceMs = isAfterDeploy ? 0 : config.leaseTtlMs;
    return {
      ...queue,
      runId,
      stepKey,
      reportAtMs: Math.max(createdMs, core.startedMs) + graceMs,
    };
  }

  async function recordChanges(waiting: Map<string, UnservedStep>, nowMs: number): Promise<void> {
    const known = store.unservedVersions.all.all();
    const knownKeys = new Set(known.map(keyOf));
    const served = known.filter((version) => !waiting.has(keyOf(version)));
    const unreported = [...waiting.values()]
      .filter((step) => step.reportAtMs <= nowMs && !knownKeys.has(keyOf(step)));
    if (served.length + unreported.length === 0) return;
    await engine.command((tx) => {
      for (const version of served) tx.store.unservedVersions.delete.run(version);
      for (const step of unreported) record(tx, step);
    });
    for (const step of unreported) {
      const fields = { ...factsOf(step), run_id: step.runId, workflow_id: step.definitionId };
      log({ level: "warn", event: "worker_missing", message: describe(step), fields });
    }
  }

  function record(tx: Tx, step: UnservedStep): void {
    tx.store.unservedVersions.insert.run({ ...step, sinceMs: tx.nowMs });
    notify(tx, step.runId, describe(step), factsOf(step));
  }

  function notify(tx: Tx, runId: string, detail: string, fields: JsonObject): void {
    const page = `runs/${runId}`;
    notifier?.notify(tx, runId, {
      type: "worker.missing",
      verb: "is waiting",
      detail,
      page,
      fields,
    });
  }

  function describe(step: UnservedStep): string {
    return `${noWorkerCause(step, step.stepKey)}. ${noWorkerFix(store, step)}`;
  }

  function onEntry({ runId, payload }: Recorded): void {
    const nowMs = clock.nowMs();
    checkBy(nowMs + CHECK_DELAY_MS);
    if (payload.class !== "unservable" || Number(payload.attempt) + 1 < REFUSALS_BEFORE_REPORT) {
      return;
    }
    const run = store.runs.byId.get({ id: runId });
    if (!run) return;
    refused.set(keyOf(run), {
      ...run,
      runId,
      stepKey: String(payload.step_key),
      reportAtMs: nowMs,
    });
  }

  engine.afterCommit.add(onEntry);
  checkBy(clock.nowMs() + CHECK_DELAY_MS);
  return {
    async [Symbol.asyncDispose]() {
      isStopped = true;
      engine.afterCommit.delete(onEntry);
      alarm?.cancel();
      await checking;
    },
  };
}

/** Only an attempt that ends in another way shows that a worker has the step. */
function isStillRefused(store: Store, step: UnservedStep): boolean {
  if (store.runs.byId.get({ id: step.runId })?.status !== "running") return false;
  const { endedMs, error } = store.attempts.latestOfStep.one(step);
  return endedMs === undefined || error?.class === "unservable";
}

function factsOf({ definitionVersion, stepKey }: UnservedStep) {
  return { version: definitionVersion, step_key: stepKey };
}

function keyOf({ project, definitionId, definitionVersion }: ProjectQueue): string {
  return `${project}\0${definitionId}\0${definitionVersion}`;
}
