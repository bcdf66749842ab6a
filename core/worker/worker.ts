// ray's own worker: it takes jobs from a `WorkSource`, and runs them as processes.
//
// A lane is a loop that holds one process at a time. It reports one job's result and claims the
// next in the same exchange, so a step costs one commit. Lanes open while there is work queued, and
// close when there is none.

import { MAX_WORKER_CONCURRENCY } from "../../protocol/requests/workers.ts";
import { explain } from "../base/errors.ts";
import { removeIfThere } from "../base/files.ts";
import { runJob, type WorkerDeps } from "./job.ts";
import type { Slot } from "./processes/process.ts";
import { TurnControl } from "./turn_control.ts";
import type { Job, Report } from "./work_source.ts";

export class Worker {
  readonly #deps: WorkerDeps;
  readonly #lanes = new Set<Promise<void>>();
  /** The running jobs. Each stays until its result has been reported. */
  readonly #jobs = new Set<ActiveJob>();
  /** Aborts when no more jobs are to be taken. */
  readonly #closing = new AbortController();
  /** Aborts when the running jobs are to be killed. */
  readonly #stopped = new AbortController();
  readonly #broken = Promise.withResolvers<unknown>();
  #stopping?: Promise<void>;

  constructor(deps: WorkerDeps) {
    this.#deps = deps;
  }

  /** Resolves with the error that keeps the worker from going on. */
  get broken(): Promise<unknown> {
    return this.#broken.promise;
  }

  /** Reports what an earlier process left unfinished, once its processes are dead. */
  async recover(): Promise<void> {
    const { source, supervisor, scratchDir } = this.#deps;
    await Promise.all((await source.leftovers()).map(async ({ leaseId, ...left }) => {
      await supervisor.endLeftover(left.processGroup, left.startedMs);
      await this.#report({ leaseId, result: { kind: "interrupted" } });
    }));
    removeIfThere(scratchDir);
  }

  start(): void {
    if (this.#closing.signal.aborted) return;
    Deno.mkdirSync(this.#deps.scratchDir, { recursive: true, mode: 0o700 });
    this.#openLanes().catch((error: unknown) => this.#break(error));
  }

  /** Starts nothing more, and resolves when the steps in flight have finished. */
  async drain(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#lanes);
  }

  /** Kills the steps in flight. They are queued again, for the next start. */
  stop(): Promise<void> {
    return this.#stopping ??= this.#stop();
  }

  async #stop(): Promise<void> {
    this.#stopped.abort();
    for (const { stop } of this.#jobs) stop.abort();
    await this.drain();
    await this.#deps.supervisor.close();
    removeIfThere(this.#deps.scratchDir);
  }

  /** Resolves when the steps that the run has in flight now are over. */
  async stepsEnded(runId: string): Promise<void> {
    const ofRun = [...this.#jobs].filter((job) => job.runId === runId);
    await Promise.all(ofRun.map(({ reported }) => reported.promise));
  }

  busyRunIds(): Set<string> {
    return new Set([...this.#jobs].map(({ runId }) => runId));
  }

  async #openLanes(): Promise<void> {
    const { signal } = this.#closing;
    while (true) {
      await this.#deps.source.waitForWork(signal);
      if (signal.aborted) return;
      if (this.#lanes.size >= (this.#deps.concurrency ?? MAX_WORKER_CONCURRENCY)) {
        await Promise.race(this.#lanes);
      } else {
        // An open lane might take this work, but its own report may be slow to interpret.
        const first = this.#claim();
        const lane = first.then((next) => this.#runLane(next))
          .catch((error: unknown) => this.#break(error)).finally(() => this.#lanes.delete(lane));
        this.#lanes.add(lane);
        await first;
      }
    }
  }

  async #runLane(next: Claimed | undefined): Promise<void> {
    while (next) {
      const { leaseId, job, slot } = next;
      const stop = new AbortController();
      const active = { runId: job.runId, stop, reported: Promise.withResolvers<void>() };
      this.#jobs.add(active);
      if (this.#stopped.signal.aborted) stop.abort();
      const { source, clock } = this.#deps;
      const control = new TurnControl({
        clock,
        stop,
        closing: this.#closing.signal,
        send: (progress) => source.progress(leaseId, [progress], stop.signal),
      });
      const stopWatching = source.watch(leaseId, (sent) => control.take(sent));
      // An answer is spent when it is sent here, so a job that is stopping must not be sent one.
      stop.signal.addEventListener("abort", stopWatching);
      const report = await runJob(this.#deps, leaseId, job, slot, stop.signal, control);
      stopWatching();
      control.close();
      next = await this.#claim(report).finally(() => {
        this.#jobs.delete(active);
        active.reported.resolve();
      });
    }
  }

  /** Sends `report` and claims a job. Its process group is reserved first, for the lease to record. */
  async #claim(report?: Report): Promise<Claimed | undefined> {
    const { source, supervisor } = this.#deps;
    const { signal } = this.#closing;
    if (signal.aborted) return report && await this.#report(report);
    const exchange = (processGroup?: number) =>
      source.exchange(report ? [report] : [], { processGroup, signal }, this.#stopped.signal);
    let slot: Slot;
    try {
      slot = await supervisor.reserve();
    } catch (error) {
      const taken = await exchange();
      const reason = `cannot start a process: ${explain(error)}`;
      const result = { kind: "not_started", reason, isTransient: true } as const;
      return taken && await this.#report({ leaseId: taken.leaseId, result });
    }
    let taken: Awaited<ReturnType<typeof exchange>>;
    try {
      taken = await exchange(slot.group);
    } finally {
      if (!taken) slot.release();
    }
    return taken && { ...taken, slot };
  }

  async #report(report: Report): Promise<undefined> {
    await this.#deps.source.exchange([report], undefined, this.#stopped.signal);
  }

  #break(error: unknown): void {
    this.#closing.abort();
    this.#broken.resolve(error);
  }
}

type Claimed = { leaseId: string; job: Job; slot: Slot };

interface ActiveJob {
  runId: string;
  stop: AbortController;
  reported: PromiseWithResolvers<void>;
}
