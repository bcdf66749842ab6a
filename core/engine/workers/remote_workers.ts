// The `ray worker`s that the daemon knows. It gives up on one that has gone silent.
//
// Any call renews all of a worker's leases. That is kept in memory and costs no write, so a daemon
// that starts gives every worker the whole time anew.

import type { WorkerIdentity } from "../../../protocol/requests/workers.ts";
import type { QueueHead } from "../../store/queue.ts";
import { leaseTimes } from "../../worker/remote/wire.ts";
import { readyNamedQueues } from "../queue.ts";
import { checkServing, RemoteWorker, type RemoteWorkerDeps } from "./remote_worker.ts";
import type { RunFiles } from "./run_files.ts";

export class RemoteWorkers implements Disposable {
  readonly files: RunFiles;
  readonly #deps: RemoteWorkerDeps;
  readonly #workers = new Map<string, RemoteWorker>();
  /** By worker: the function that cancels its alarm, and its loss while that is being committed. */
  readonly #alarms = new Map<string, () => void>();
  readonly #losing = new Map<string, Promise<void>>();
  readonly #stopped = new AbortController();

  constructor(deps: RemoteWorkerDeps) {
    this.#deps = deps;
    this.files = deps.files;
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
    return [...readyNamedQueues(this.#deps.engine.store)].filter(({ queue }) =>
      !this.serves(queue)
    );
  }

  /** Begins to wait for the workers that an earlier daemon knew. */
  start(): void {
    const { store, topics } = this.#deps.engine;
    for (const { workerId } of store.queue.knownWorkers.all()) this.#get(workerId);
    topics.listenersOfAll.add((topic) => {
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
    const lastSeenMs = this.#deps.engine.clock.nowMs();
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
    const worker = new RemoteWorker(id, this.#deps, this.signal);
    this.#workers.set(id, worker);
    this.#loseIfSilent(worker);
    return worker;
  }

  #loseIfSilent(worker: RemoteWorker): void {
    const { clock, config, report } = this.#deps.engine;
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
