// Notices when the runs of a version wait for a worker that is not there, and says so once: in the
// log, to the webhook, and in the store, where `ray doctor` reads it.
//
// It looks shortly after runs move or a timer fires, and once in each lease's time while any step
// is on offer. An idle daemon is not woken for it.

import type { Core } from "../core.ts";
import { nodesOnOffer } from "../engine/claims.ts";
import { mayClear, type Recorded, type Tx } from "../engine/engine.ts";
import type { ProjectQueue } from "../store/leases.ts";
import type { Store } from "../store/store.ts";
import { noWorkerCause, noWorkerFix } from "../views/no_worker.ts";
import type { Notifier } from "./notify/notifier.ts";

/** Also the shortest time between two looks, so that a busy daemon looks once a second. */
const LOOK_DELAY_MS = 1000;
/** Where workers differ, the next one to ask may well have the step that another lacked. */
const REFUSALS_BEFORE_REPORT = 3;

/** A step that has no worker, which stands for all of its version's. */
interface Waiting extends ProjectQueue {
  runId: string;
  stepKey: string;
  /** Until then its worker may only be restarting. */
  reportAtMs: number;
}

export function watchForMissingWorkers(core: Core, notifier?: Notifier): AsyncDisposable {
  const { runtime: { engine }, sightings, log } = core;
  const { store, clock, tuning } = engine;
  /** By version, the latest step that workers were leased and called `unservable`. */
  const refused = new Map<string, Waiting>();
  let alarm: { atMs: number; cancel(): void } | undefined;
  let looking = Promise.resolve();
  let isStopped = false;

  function lookBy(atMs: number): void {
    if (isStopped || atMs >= (alarm?.atMs ?? Infinity)) return;
    alarm?.cancel();
    alarm = { atMs, cancel: clock.alarm(atMs, wake) };
  }

  function wake(): void {
    alarm = undefined;
    looking = looking.then(look).catch((error: unknown) => {
      if (!mayClear(error)) engine.report(error);
      lookBy(clock.nowMs() + tuning.leaseTtlMs);
    });
  }

  async function look(): Promise<void> {
    const nowMs = clock.nowMs();
    const queues = [...queuesOnOffer(store)];
    for (const [key, step] of refused) if (!isStillRefused(store, step)) refused.delete(key);
    const waiting = new Map(refused);
    for (const queue of queues) {
      const step = stepWithNoWorker(queue, nowMs);
      if (step && !waiting.has(keyOf(queue))) waiting.set(keyOf(queue), step);
    }
    // A timer that fires can queue a step without writing to the journal.
    const [timer] = store.timers.earliest.all({ limit: 1 });
    if (timer) lookBy(Math.max(timer.dueMs, nowMs) + LOOK_DELAY_MS);
    if (queues.length > 0) lookBy(nowMs + Math.max(tuning.leaseTtlMs, LOOK_DELAY_MS));
    await recordChanges(waiting, nowMs);
  }

  function stepWithNoWorker(queue: ProjectQueue, nowMs: number): Waiting | undefined {
    const step = nodesOnOffer(store, queue)
      .find(({ stepKey }) => !sightings.hasWorker(queue, stepKey, nowMs));
    if (!step) return undefined;
    const { runId, stepKey, createdMs } = step;
    // New code that is up and cannot serve the step is a finished deploy, with nothing to wait for.
    const isAfterDeploy = createdMs >= core.startedMs && sightings.isNamed(queue, nowMs);
    const graceMs = isAfterDeploy ? 0 : tuning.leaseTtlMs;
    return {
      ...queue,
      runId,
      stepKey,
      reportAtMs: Math.max(createdMs, core.startedMs) + graceMs,
    };
  }

  async function recordChanges(waiting: Map<string, Waiting>, nowMs: number): Promise<void> {
    const known = store.unservedVersions.all.all();
    const knownKeys = new Set(known.map(keyOf));
    const served = known.filter((version) => !waiting.has(keyOf(version)));
    const news = [...waiting.values()]
      .filter((step) => step.reportAtMs <= nowMs && !knownKeys.has(keyOf(step)));
    if (served.length + news.length === 0) return;
    await engine.command((tx) => {
      for (const version of served) tx.store.unservedVersions.delete.run(version);
      for (const step of news) record(tx, step);
    });
    for (const step of news) {
      const fields = { ...factsOf(step), run_id: step.runId, workflow_id: step.definitionId };
      log({ level: "warn", event: "worker_missing", message: describe(step), fields });
    }
  }

  function record(tx: Tx, step: Waiting): void {
    tx.store.unservedVersions.insert.run({ ...step, sinceMs: tx.nowMs });
    notifier?.notify(tx, step.runId, {
      type: "worker.missing",
      says: "is waiting",
      detail: describe(step),
      page: `runs/${step.runId}`,
      fields: factsOf(step),
    });
  }

  function describe(step: Waiting): string {
    return `${noWorkerCause(step, step.stepKey)}. ${noWorkerFix(store, step)}`;
  }

  function onEntry({ runId, payload }: Recorded): void {
    const nowMs = clock.nowMs();
    lookBy(nowMs + LOOK_DELAY_MS);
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

  engine.observers.add(onEntry);
  lookBy(clock.nowMs() + LOOK_DELAY_MS);
  return {
    async [Symbol.asyncDispose]() {
      isStopped = true;
      engine.observers.delete(onEntry);
      alarm?.cancel();
      await looking;
    },
  };
}

function* queuesOnOffer(store: Store): Generator<ProjectQueue> {
  let queue: ProjectQueue | undefined = { project: "", definitionId: "", definitionVersion: 0 };
  while ((queue = store.leases.anyQueueAfter.get(queue))) yield queue;
}

/** Only an attempt that ends in another way shows that a worker has the step. */
function isStillRefused(store: Store, step: Waiting): boolean {
  if (store.runs.byId.get({ id: step.runId })?.status !== "running") return false;
  const { endedMs, error } = store.attempts.latestOfStep.one(step);
  return endedMs === undefined || error?.class === "unservable";
}

function factsOf({ definitionVersion, stepKey }: Waiting) {
  return { version: definitionVersion, step_key: stepKey };
}

function keyOf({ project, definitionId, definitionVersion }: ProjectQueue): string {
  return `${project}\0${definitionId}\0${definitionVersion}`;
}
