// Keeps a worker's slots full.
//
// A slot is free, reserved for a claim in flight, or held by a lease until the daemon has taken its
// result. Once per turn of the event loop the results of that turn go out in a claim that also asks
// for their replacements. One long poll covers the slots that are still free after that.

import { ApiError } from "../errors.ts";
import { isOutage, retrying } from "../http/retry.ts";
import { nextTurn, pause } from "../timers.ts";
import type { Usage } from "../types/runs.ts";
import type { Catalog } from "./catalog.ts";
import { type FunctionHost, FunctionJob } from "./function_job.ts";
import { Job } from "./job.ts";
import { type Ack, type Lease, MAX_PER_CLAIM } from "./lease.ts";
import { Registration } from "./registration.ts";
import { ReplayCache } from "./replay_cache.ts";
import { type Outcome, Result, ResultQueue } from "./result.ts";
import type { SpanSender } from "./span_sender.ts";
import type { WorkerApi } from "./worker_api.ts";

/** A daemon that is stopping answers polls at once, which must not make a busy loop. */
const MIN_EMPTY_POLL_MS = 100;
const HISTORY_WAIT_MS = 20_000;
const MIN_BATCH_RESULTS = 16;
const BAD_RESULT_STATUSES = [400, 413];
const LOST_LEASE_STATUSES = [404, 409];

interface DispatcherOptions {
  api: WorkerApi;
  catalog: Catalog;
  spans: SpanSender;
  concurrency: number;
  waitMs: number;
  report(error: Error): void;
  onRegistered(): void;
  /** Called once: with no error when drained or abandoned, else with the daemon's refusal. */
  onEnded(error?: unknown): void;
}

export class Dispatcher {
  readonly #options: DispatcherOptions;
  readonly #registration: Registration;
  readonly #jobs = new Map<string, Job | FunctionJob>();
  /** By run id. */
  readonly #functions = new Map<string, FunctionJob>();
  readonly #replays = new ReplayCache();
  readonly #results = new ResultQueue();
  readonly #draining = new AbortController();
  #reservedSlots = 0;
  #isPolling = false;
  #isDispatchScheduled = false;
  #hasEnded = false;

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.#registration = new Registration(options.api, {
      onUp: () => {
        // A daemon that comes back may have another store.
        this.#replays.clear();
        options.onRegistered();
        this.#scheduleDispatch();
      },
      onHeartbeatDue: () => this.#jobs.forEach((job) => this.#heartbeat(job)),
      onRefused: (error) => this.end(error),
      report: options.report,
    });
    this.#registration.open();
  }

  /** Takes no more leases, and ends when those held are done. */
  drain(): void {
    this.#draining.abort();
    this.#functions.forEach((job) => job.drain());
    this.#scheduleDispatch();
  }

  /** Abandons the leases still held. The daemon gives them to other workers when they expire. */
  end(error?: unknown): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#draining.abort();
    this.#registration.close();
    this.#jobs.forEach((job) => job.drop(error ?? new Error("The worker has stopped")));
    this.#jobs.clear();
    this.#functions.clear();
    this.#replays.clear();
    this.#options.onEnded(error);
  }

  #scheduleDispatch(): void {
    if (this.#isDispatchScheduled) return;
    this.#isDispatchScheduled = true;
    nextTurn(() => {
      this.#isDispatchScheduled = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    const isDraining = this.#draining.signal.aborted;
    if (isDraining && this.#jobs.size === 0 && this.#reservedSlots === 0) return this.end();
    if (!this.#registration.isUp) return;
    if (!this.#results.isEmpty) this.#exchange(this.#results.takeBatch(this.#resultsPerClaim));
    if (!this.#results.isEmpty) return this.#scheduleDispatch();
    if (!this.#isPolling && this.#slotsToFill(0) > 0) this.#poll();
  }

  /** Half of the slots, so that the daemon commits one half while this worker runs the other. */
  get #resultsPerClaim(): number {
    const half = Math.ceil(this.#options.concurrency / 2);
    return Math.min(Math.max(half, MIN_BATCH_RESULTS), MAX_PER_CLAIM);
  }

  #slotsToFill(freedSlots: number): number {
    if (this.#draining.signal.aborted) return 0;
    const freeSlots = this.#options.concurrency - this.#jobs.size - this.#reservedSlots;
    return Math.max(0, Math.min(freeSlots + freedSlots, MAX_PER_CLAIM));
  }

  async #poll(): Promise<void> {
    const { signal } = this.#draining;
    const max = this.#slotsToFill(0);
    const startedMs = performance.now();
    this.#isPolling = true;
    this.#reservedSlots += max;
    try {
      const { leases } = await this.#options.api.poll(max, this.#options.waitMs, signal);
      this.#accept(leases);
      if (leases.length === 0) {
        await pause(startedMs + MIN_EMPTY_POLL_MS - performance.now(), signal);
      }
    } catch (error) {
      if (!signal.aborted) this.#registration.claimFailed(error);
    }
    this.#isPolling = false;
    this.#reservedSlots -= max;
    this.#scheduleDispatch();
  }

  async #exchange(results: Result[]): Promise<void> {
    const freedSlots = results.filter(({ keepsLease }) => !keepsLease).length;
    const max = this.#slotsToFill(freedSlots);
    const extraSlots = Math.max(0, max - freedSlots);
    this.#reservedSlots += extraSlots;
    try {
      const answer = await this.#options.api.exchange(results, max);
      if (answer.results?.length !== results.length) {
        throw new Error("This daemon takes no results with a claim. Is it a Rayline daemon?");
      }
      answer.results.forEach((reply, index) => this.#handleAck(results[index]!, reply));
      this.#accept(answer.leases);
    } catch (error) {
      this.#requeue(results, error);
    }
    this.#reservedSlots -= extraSlots;
    this.#scheduleDispatch();
  }

  #requeue(results: Result[], error: unknown): void {
    const mayBeOneResult = error instanceof ApiError &&
      (error.status === 500 || BAD_RESULT_STATUSES.includes(error.status));
    if (!mayBeOneResult) this.#registration.claimFailed(error);
    for (const result of results) {
      result.mustSendAlone ||= mayBeOneResult;
      if (mayBeOneResult && results.length === 1) this.#handleAck(result, error);
      else this.#results.add(result);
    }
  }

  #handleAck(result: Result, { status, body }: { status: number; body: unknown }): void {
    if (status !== 200 && !LOST_LEASE_STATUSES.includes(status)) {
      const refusal = new ApiError(status, body);
      if (BAD_RESULT_STATUSES.includes(status) && result.replaceWithFailure(refusal.message)) {
        return this.#send(result);
      }
      const message = `The result of lease ${result.leaseId} was not taken: ${refusal.message}`;
      this.#options.report(new Error(message, { cause: refusal }));
      if (isOutage(refusal)) {
        return void pause(this.#registration.retryMs).then(() => this.#send(result));
      }
    }
    const job = this.#jobs.get(result.leaseId);
    if (!job) return;
    const isRunning = status === 200 && (body as Ack).run_status === "running";
    if (isRunning && result.keepsLease && job instanceof FunctionJob) {
      return job.acknowledged((body as Ack).history);
    }
    if (!isRunning) this.#options.api.resultCache.forget(job.lease.run_id);
    this.#release(job, job.hasEnded ? undefined : new Error("The lease is over"));
  }

  /** Frees its slot, and stops whatever it still runs. */
  #release(job: Job | FunctionJob, reason: unknown): void {
    const { lease_id: leaseId, run_id: runId } = job.lease;
    job.drop(reason);
    this.#jobs.delete(leaseId);
    if (this.#functions.get(runId) === job) this.#functions.delete(runId);
  }

  readonly #send = (result: Result): void => {
    this.#results.add(result);
    this.#scheduleDispatch();
  };

  #accept(leases: Lease[]): void {
    if (this.#hasEnded) return;
    this.#registration.claimSucceeded();
    for (const lease of leases) {
      const program = this.#options.catalog.functionFor(lease);
      if (program) this.#runFunction(new FunctionJob(lease, program, this.#functionHost));
      else {
        const send = (outcome: Outcome, usage?: Usage) =>
          this.#send(new Result(lease.lease_id, outcome, usage));
        this.#run(new Job(lease, this.#options.spans, send));
      }
    }
  }

  #runFunction(job: FunctionJob): void {
    const { lease_id: leaseId, run_id: runId } = job.lease;
    // A run has one lease on its function, so an earlier one is over, as after a cancel.
    const earlier = this.#functions.get(runId);
    if (earlier && !earlier.hasEnded) this.#release(earlier, new Error("The lease is over"));
    this.#jobs.set(leaseId, job);
    this.#functions.set(runId, job);
    job.run();
    if (this.#draining.signal.aborted) job.drain();
  }

  get #functionHost(): FunctionHost {
    const { api, spans } = this.#options;
    return {
      spans,
      replays: this.#replays,
      send: this.#send,
      readHistory: (leaseId, revision, signal) =>
        this.#throughOutages(signal, async () => {
          const history = await api.readHistory(leaseId, revision, HISTORY_WAIT_MS, signal);
          if (history.length === 0) await pause(MIN_EMPTY_POLL_MS, signal);
          return history;
        }),
      onLeaseError: (job, error) => this.#onLeaseError(job, error),
    };
  }

  #throughOutages<Answer>(signal: AbortSignal, call: () => Promise<Answer>): Promise<Answer> {
    return retrying(call, {
      shouldRetry: isOutage,
      signal,
      maxDelayMs: this.#registration.retryMs,
    });
  }

  async #run(job: Job): Promise<void> {
    const { api, catalog } = this.#options;
    const { lease } = job;
    this.#jobs.set(lease.lease_id, job);
    try {
      if (!lease.started) {
        await this.#throughOutages(job.context.signal, () => api.renew(lease.lease_id, "started"));
      }
      job.run(catalog.handlerFor(lease));
    } catch (error) {
      this.#onLeaseError(job, error);
    }
  }

  #heartbeat(job: Job | FunctionJob): void {
    this.#options.api.renew(job.lease.lease_id, "heartbeat").catch((error) => {
      if (!isOutage(error)) this.#onLeaseError(job, error);
    });
  }

  #onLeaseError(job: Job | FunctionJob, error: unknown): void {
    // A job that has ended keeps its slot until the daemon acknowledges its result.
    if (job.hasEnded) return;
    if (!(error instanceof ApiError && LOST_LEASE_STATUSES.includes(error.status))) {
      return this.end(error);
    }
    this.#release(job, error);
    this.#scheduleDispatch();
  }
}
