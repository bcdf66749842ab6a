// The daemon's end of each `ray worker`. It passes the worker's calls on to the same `WorkSource`
// that the daemon's own worker has, and adds what a network needs: calls that can be repeated,
// fencing, and giving up on a worker that has gone silent.
//
// Any call renews all of a worker's leases. That is kept in memory and costs no write, so a daemon
// that starts gives every worker the whole time anew.

import { Buffer } from "node:buffer";
import type { WorkerSummary } from "../../../protocol/replies/workers.ts";
import type {
  ProgressBatch,
  SentReport,
  WorkerIdentity,
} from "../../../protocol/requests/workers.ts";
import { explain, RaylineError } from "../../base/errors.ts";
import { isDiskFull } from "../../base/files.ts";
import type { QueueHead } from "../../store/queue.ts";
import { movesToPaths } from "../../worker/places.ts";
import { type DebugLog, openDebugLog } from "../../worker/processes/debug_log.ts";
import {
  leaseTimes,
  resultFromWire,
  type SentLease,
  withMoves,
  type WorkerReplies,
} from "../../worker/remote/wire.ts";
import type { Control, JobAtDaemon, Report } from "../../worker/work_source.ts";
import { type Engine, isTransient } from "../engine.ts";
import { type EngineWorkSource, engineWorkSource } from "../exchange.ts";
import { attemptOfLease, leaseIdOf, loseLease } from "../leases.ts";
import type { LiveOutput } from "../live_output.ts";
import type { RunFiles } from "./run_files.ts";

export interface RemoteLease extends JobAtDaemon {
  /** All that it has been sent, by kind and id. Each poll repeats them, so that none is lost. */
  controls: Map<string, Control>;
  /** The number of the last batch of progress, and when that will have been taken. */
  batch: { count: number; taken: Promise<unknown> };
  output?: DebugLog;
  stopWatching(): void;
  released: PromiseWithResolvers<void>;
}

/** A worker that has been heard from, or that an earlier daemon left with leases or files. */
export class RemoteWorker {
  /** Its own id and its queues, so that no key can speak for a worker of other queues. */
  readonly id: string;
  readonly queues: string[];
  readonly source: EngineWorkSource;
  readonly leases = new Map<string, RemoteLease>();
  /** Called when its poll has something new to say. */
  readonly listeners = new Set<() => void>();
  /** Unset until it has called this daemon. */
  identity?: WorkerIdentity;
  lastSeenMs: number;
  /** Whether it has closed its poll, and not called since. */
  hasHungUp = false;
  /** Whether it is finishing its steps, and takes no more. */
  isDraining = false;
  /** The runs that it keeps files for. */
  runIds = new Set<string>();
  version = "";
  readonly #engine: Engine;
  readonly #files: RunFiles;
  readonly #signal: AbortSignal;

  constructor(id: string, { engine, liveOutput, files }: Parts, signal: AbortSignal) {
    this.id = id;
    this.#engine = engine;
    this.#files = files;
    this.#signal = signal;
    this.lastSeenMs = engine.clock.nowMs();
    this.queues = id.slice(id.indexOf("@") + 1).split(",");
    this.source = engineWorkSource(engine, liveOutput, files, { id, queues: this.queues });
    for (const lease of engine.store.queue.heldBy.all({ workerId: id })) {
      this.#hold(leaseIdOf(lease.id, lease.leaseToken));
    }
    this.changed();
  }

  /** For display and alerts. A silent worker keeps its leases until it is lost. */
  get status(): WorkerSummary["status"] {
    const { clock, config } = this.#engine;
    const isLate = clock.nowMs() - this.lastSeenMs > leaseTimes(config.leaseTtlMs).pollTimeoutMs;
    if (!this.identity || this.hasHungUp || isLate) return "silent";
    return this.isDraining ? "draining" : "serving";
  }

  /** When it is lost, unless it calls before. */
  get lostAtMs(): number {
    const { outages, config } = this.#engine;
    return outages.extend(this.lastSeenMs, this.lastSeenMs + leaseTimes(config.leaseTtlMs).lostMs);
  }

  changed(): void {
    this.version = this.#engine.random.hex(16);
    for (const listener of [...this.listeners]) listener();
  }

  /** Throws unless the lease is this worker's, and its step has yet to be reported or given away. */
  lease(leaseId: string): RemoteLease {
    checkServing(this.#signal);
    const lease = this.leases.get(leaseId);
    if (lease) return lease;
    throw new RaylineError({ code: "conflict", message: "This worker does not hold that lease" });
  }

  news(leaseIds: string[]): WorkerReplies["poll"] {
    checkServing(this.#signal);
    const { store, config: { leaseTtlMs } } = this.#engine;
    const controls = [
      ...leaseIds.filter((leaseId) => !this.leases.has(leaseId))
        .map((leaseId) => ({ leaseId, control: { kind: "stop" } as const })),
      ...[...this.leases].flatMap(([leaseId, { controls }]) =>
        [...controls.values()].map((control) => ({ leaseId, control }))
      ),
    ];
    const endedRunIds = [...this.runIds]
      .filter((id) => store.runs.byId.get({ id })?.status !== "running");
    const held = [...this.leases.keys()];
    return { version: this.version, leaseTtlMs, leaseIds: held, controls, endedRunIds };
  }

  /** Does nothing for a lease that is over, or a batch that has come before. */
  async progress(leaseId: string, { count, events }: ProgressBatch): Promise<void> {
    const lease = this.leases.get(leaseId);
    if (!lease) return;
    if (count > lease.batch.count) {
      // The worker keeps no raw output, so this is what the step's page shows in its place.
      const isScript = lease.job.work.kind === "script";
      const raw = events.map((event) =>
        event.kind === "message"
          ? `${JSON.stringify(event.message)}\n`
          : isScript && event.kind === "output"
          ? event.text
          : ""
      ).join("");
      const taken = Promise.all([
        raw && lease.output?.write(Buffer.from(raw)),
        this.source.progress(leaseId, events, this.#signal),
      ]);
      lease.batch = { count, taken };
    }
    await lease.batch.taken;
  }

  async exchange(
    sent: SentReport[],
    claim?: { processGroup: number },
  ): Promise<SentLease | undefined> {
    const signal = this.#signal;
    const reports = await Promise.all(sent.map((report) => this.#read(report)));
    checkServing(signal);
    const taken = await this.source.exchange(reports, claim && { ...claim, signal }, signal);
    for (const { leaseId } of reports) this.#release(leaseId);
    if (!taken) return undefined;
    const { leaseId, job } = taken;
    checkServing(signal);
    const lease = this.leases.get(leaseId) ?? this.#hold(leaseId);
    const { stepKey, attempt } = attemptOfLease(this.#engine.store, leaseId);
    try {
      await this.source.site(leaseId, signal);
      const { newest } = this.#engine.store.taskFiles;
      const revisions = (job.tasks ?? []).map((owner) =>
        newest.one({ runId: job.runId, owner }).revision
      );
      const workflowHash = await this.#files.storeWorkflow(lease, signal);
      return { leaseId, stepKey, attempt, job, revisions, workflowHash };
    } catch (error) {
      checkServing(signal);
      if (isTransient(error)) throw error;
      const work = { kind: "unrunnable", reason: explain(error) } as const;
      return { leaseId, stepKey, attempt, job: { ...job, work }, revisions: [] };
    }
  }

  /** Ends its attempts, and frees its agents for other workers. It keeps nothing if it returns. */
  async lose(): Promise<void> {
    const { store } = this.#engine;
    await this.#engine.commandWithRetry((tx) => {
      for (const { id, leaseToken } of store.queue.heldBy.all({ workerId: this.id })) {
        loseLease(tx, leaseIdOf(id, leaseToken));
      }
      store.queue.unplace.run({ workerId: this.id });
      tx.announce("local_work");
    }, this.#signal);
    this.releaseAll();
  }

  releaseAll(): void {
    for (const leaseId of [...this.leases.keys()]) this.#release(leaseId);
  }

  /** The result in the daemon's terms, with the step's conversation stored and its task folders changed. */
  async #read(sent: SentReport): Promise<Report> {
    const { leaseId, progress, result, spend, conversation, tasks } = sent;
    const lease = this.leases.get(leaseId);
    if (!lease) return { leaseId, spend, result: { kind: "interrupted" } };
    if (progress) await this.progress(leaseId, progress);
    await lease.output?.close();
    lease.output = undefined;
    const moves = movesToPaths(lease.site.paths);
    const read = resultFromWire(result, moves);
    try {
      for (const { owner, changes } of tasks) {
        if (!lease.job.tasks?.includes(owner)) throw new Error(`It has no task folder "${owner}"`);
        await this.#files.apply(lease, owner, changes, this.#signal);
      }
    } catch (error) {
      if (isTransient(error) || isDiskFull(error)) throw error;
      read.violation = `cannot take the step's task folder: ${explain(error)}`;
    }
    if (conversation) {
      await this.source.conversations(leaseId, this.#signal)
        .save(conversation.id, withMoves(conversation.snapshot, moves));
    }
    return { leaseId, spend, result: read };
  }

  #hold(leaseId: string): RemoteLease {
    const at = this.source.jobAt(leaseId);
    const lease: RemoteLease = {
      ...at,
      controls: new Map(),
      batch: { count: 0, taken: Promise.resolve() },
      output: at.site.debugFile === undefined ? undefined : openDebugLog(at.site.debugFile),
      released: Promise.withResolvers(),
      stopWatching() {},
    };
    this.leases.set(leaseId, lease);
    this.runIds.add(at.job.runId);
    lease.stopWatching = this.source.watch(leaseId, (control) => {
      const key = JSON.stringify({ ...control, text: undefined });
      if (lease.controls.has(key)) return;
      lease.controls.set(key, control);
      this.changed();
    });
    return lease;
  }

  #release(leaseId: string): void {
    const lease = this.leases.get(leaseId);
    if (!lease) return;
    this.leases.delete(leaseId);
    this.source.forget(leaseId);
    lease.stopWatching();
    void lease.output?.close();
    lease.released.resolve();
  }
}

/** A daemon that is stopping has let go of its leases, and must not take them for lost. */
function checkServing(stopped: AbortSignal): void {
  if (!stopped.aborted) return;
  throw new RaylineError({ code: "unavailable", message: "The daemon is shutting down" });
}

interface Parts {
  engine: Engine;
  liveOutput: LiveOutput;
  files: RunFiles;
}

export class RemoteWorkers implements Disposable {
  readonly files: RunFiles;
  readonly #parts: Parts;
  readonly #workers = new Map<string, RemoteWorker>();
  /** By worker: the function that cancels its alarm, and its loss while that is being committed. */
  readonly #alarms = new Map<string, () => void>();
  readonly #losing = new Map<string, Promise<void>>();
  readonly #stopped = new AbortController();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.files = parts.files;
  }

  /** Aborts when the daemon stops. */
  get signal(): AbortSignal {
    return this.#stopped.signal;
  }

  all(): RemoteWorker[] {
    return [...this.#workers.values()];
  }

  find(id: string | undefined): RemoteWorker | undefined {
    return id === undefined ? undefined : this.#workers.get(id);
  }

  serves(queue: string): boolean {
    return this.all().some(({ queues, status }) => status === "serving" && queues.includes(queue));
  }

  /** One ready step of each queue that no worker serves. */
  unservedQueues(): QueueHead[] {
    return this.readyQueues().filter(({ queue }) => !this.serves(queue));
  }

  readyQueues(): QueueHead[] {
    const { namedQueueAfter } = this.#parts.engine.store.queue;
    const heads: QueueHead[] = [];
    for (let head; (head = namedQueueAfter.get({ queue: heads.at(-1)?.queue ?? "" }));) {
      heads.push(head);
    }
    return heads;
  }

  /** Begins to wait for the workers that an earlier daemon knew. */
  start(): void {
    const { store, topics } = this.#parts.engine;
    for (const { workerId } of store.queue.knownWorkers.all()) this.#get(workerId);
    topics.observers.add((topic) => {
      if (!topic.startsWith("ended:")) return;
      const runId = topic.slice("ended:".length);
      for (const worker of this.#workers.values()) if (worker.runIds.has(runId)) worker.changed();
    });
  }

  /** The worker that is calling. This renews its leases. */
  async heardFrom(identity: WorkerIdentity): Promise<RemoteWorker> {
    const id = `${identity.id}@${[...new Set(identity.queues)].sort().join()}`;
    await this.#losing.get(id);
    checkServing(this.signal);
    const lastSeenMs = this.#parts.engine.clock.nowMs();
    return Object.assign(this.#get(id), { identity, lastSeenMs, hasHungUp: false });
  }

  /** Resolves when the steps that the run has on workers now are reported or lost, or we stop. */
  async stepsEnded(runId: string): Promise<void> {
    const leases = this.all().flatMap(({ leases }) => [...leases.values()]);
    await Promise.all(leases.map(({ job, released }) => job.runId === runId && released.promise));
  }

  /** Their steps go on, for the next daemon. */
  [Symbol.dispose](): void {
    this.#stopped.abort();
    for (const cancel of this.#alarms.values()) cancel();
    for (const worker of this.#workers.values()) worker.releaseAll();
  }

  #get(id: string): RemoteWorker {
    const known = this.#workers.get(id);
    if (known) return known;
    const worker = new RemoteWorker(id, this.#parts, this.signal);
    this.#workers.set(id, worker);
    this.#loseIfSilent(worker);
    return worker;
  }

  #loseIfSilent(worker: RemoteWorker): void {
    const { clock, config, report } = this.#parts.engine;
    const { id, lostAtMs } = worker;
    const { lostMs } = leaseTimes(config.leaseTtlMs);
    const lookAt = (atMs: number) =>
      void this.#alarms.set(id, clock.alarm(atMs, () => this.#loseIfSilent(worker)));
    if (lostAtMs > clock.nowMs()) return lookAt(lostAtMs);
    const losing = worker.lose().then(() => {
      this.#workers.delete(id);
      this.#alarms.delete(id);
    }, (error: unknown) => {
      if (this.signal.aborted) return;
      report(error);
      lookAt(clock.nowMs() + lostMs);
    }).finally(() => this.#losing.delete(id));
    this.#losing.set(id, losing);
  }
}
