// The daemon's end of one `ray worker`. It passes the worker's calls on to the same `WorkSource`
// that the daemon's own worker has, and adds what a network needs: fencing, and calls that can be
// repeated.

import { Buffer } from "node:buffer";
import type { WorkerSummary } from "../../../protocol/replies/workers.ts";
import type {
  ProgressBatch,
  SentReport,
  WorkerIdentity,
} from "../../../protocol/requests/workers.ts";
import { explain, RaylineError } from "../../base/errors.ts";
import { isDiskFull } from "../../base/files.ts";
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
import { attemptOfLease, leaseIdOf, loseLeasesOf } from "../leases.ts";
import { queuesOfWorker } from "../queue.ts";
import type { LiveOutput } from "../live_output.ts";
import { type EngineWorkSource, engineWorkSource } from "../work_source.ts";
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

  constructor(id: string, { engine, liveOutput, files }: RemoteWorkerDeps, signal: AbortSignal) {
    this.id = id;
    this.#engine = engine;
    this.#files = files;
    this.#signal = signal;
    this.lastSeenMs = engine.clock.nowMs();
    this.queues = queuesOfWorker(id);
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
      loseLeasesOf(tx, this.id);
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
export function checkServing(stopped: AbortSignal): void {
  if (!stopped.aborted) return;
  throw new RaylineError({ code: "unavailable", message: "The daemon is shutting down" });
}

export interface RemoteWorkerDeps {
  engine: Engine;
  liveOutput: LiveOutput;
  files: RunFiles;
}
