// Keeps a worker's slots full.
//
// A slot is free, promised to a claim in flight, or held by a lease until the daemon has taken its
// result. Once per turn of the event loop the results of that turn go out in a claim that also asks
// for their replacements. One long poll covers the slots that are still free after that.

import { ApiError } from "../errors.ts";
import { isOutage, retrying } from "../http/retry.ts";
import { nextTurn, pause } from "../timers.ts";
import type { Catalog } from "./catalog.ts";
import type { Desk } from "./desk.ts";
import { Job } from "./job.ts";
import { type Lease, MAX_PER_CLAIM } from "./lease.ts";
import { Link } from "./link.ts";
import { Outbox } from "./outbox.ts";
import type { Result } from "./result.ts";
import type { SpanSender } from "./span_sender.ts";

/** A daemon that is stopping answers polls at once, which must not make a busy loop. */
const SHORTEST_EMPTY_POLL_MS = 100;
const FEWEST_WORTH_SPLITTING = 16;
const BAD_RESULT_STATUSES = [400, 413];
const LOST_LEASE_STATUSES = [404, 409];

interface DispatcherOptions {
  desk: Desk;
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
  readonly #link: Link;
  readonly #jobs = new Map<string, Job>();
  readonly #outbox = new Outbox();
  readonly #draining = new AbortController();
  #promisedSlots = 0;
  #isPolling = false;
  #isAwake = false;
  #hasEnded = false;

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.#link = new Link(options.desk, {
      onUp: () => {
        options.onRegistered();
        this.#wake();
      },
      onHeartbeatDue: () => this.#jobs.forEach((job) => this.#heartbeat(job)),
      onRefused: (error) => this.end(error),
      report: options.report,
    });
    this.#link.open();
  }

  /** Takes no more leases, and ends when those held are done. */
  drain(): void {
    this.#draining.abort();
    this.#wake();
  }

  /** Gives up the leases still held, which the daemon hands on when they expire. */
  end(error?: unknown): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#draining.abort();
    this.#link.close();
    this.#jobs.forEach((job) => job.drop(error ?? new Error("The worker has stopped")));
    this.#jobs.clear();
    this.#options.onEnded(error);
  }

  #wake(): void {
    if (this.#isAwake) return;
    this.#isAwake = true;
    nextTurn(() => {
      this.#isAwake = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    const isDraining = this.#draining.signal.aborted;
    if (isDraining && this.#jobs.size === 0 && this.#promisedSlots === 0) return this.end();
    if (!this.#link.isUp) return;
    if (!this.#outbox.isEmpty) this.#exchange(this.#outbox.takeBatch(this.#resultsPerClaim));
    if (!this.#outbox.isEmpty) return this.#wake();
    if (!this.#isPolling && this.#slotsToFill(0) > 0) this.#poll();
  }

  /** Half its slots, so that the daemon can commit one half while this worker runs the other. */
  get #resultsPerClaim(): number {
    const half = Math.ceil(this.#options.concurrency / 2);
    return Math.min(Math.max(half, FEWEST_WORTH_SPLITTING), MAX_PER_CLAIM);
  }

  #slotsToFill(freedSlots: number): number {
    if (this.#draining.signal.aborted) return 0;
    const freeSlots = this.#options.concurrency - this.#jobs.size - this.#promisedSlots;
    return Math.max(0, Math.min(freeSlots + freedSlots, MAX_PER_CLAIM));
  }

  async #poll(): Promise<void> {
    const { signal } = this.#draining;
    const max = this.#slotsToFill(0);
    const startedMs = performance.now();
    this.#isPolling = true;
    this.#promisedSlots += max;
    try {
      const { leases } = await this.#options.desk.poll(max, this.#options.waitMs, signal);
      this.#accept(leases);
      if (leases.length === 0) {
        await pause(startedMs + SHORTEST_EMPTY_POLL_MS - performance.now(), signal);
      }
    } catch (error) {
      if (!signal.aborted) this.#link.claimFailed(error);
    }
    this.#isPolling = false;
    this.#promisedSlots -= max;
    this.#wake();
  }

  async #exchange(results: Result[]): Promise<void> {
    const max = this.#slotsToFill(results.length);
    const extraSlots = Math.max(0, max - results.length);
    this.#promisedSlots += extraSlots;
    try {
      const answer = await this.#options.desk.exchange(results, max);
      if (answer.results?.length !== results.length) {
        throw new Error("This daemon takes no results with a claim. Is it a Rayline daemon?");
      }
      answer.results.forEach((reply, index) => this.#settle(results[index]!, reply));
      this.#accept(answer.leases);
    } catch (error) {
      this.#takeBack(results, error);
    }
    this.#promisedSlots -= extraSlots;
    this.#wake();
  }

  #takeBack(results: Result[], error: unknown): void {
    const mayBeOneResult = error instanceof ApiError &&
      (error.status === 500 || BAD_RESULT_STATUSES.includes(error.status));
    if (!mayBeOneResult) this.#link.claimFailed(error);
    for (const result of results) {
      result.goesAlone ||= mayBeOneResult;
      if (mayBeOneResult && results.length === 1) this.#settle(result, error);
      else this.#outbox.add(result);
    }
  }

  #settle(result: Result, { status, body }: { status: number; body: unknown }): void {
    if (status !== 200 && !LOST_LEASE_STATUSES.includes(status)) {
      const refusal = new ApiError(status, body);
      if (BAD_RESULT_STATUSES.includes(status) && result.replaceWithFailure(refusal.message)) {
        return this.#send(result);
      }
      const message = `The result of lease ${result.leaseId} was not taken: ${refusal.message}`;
      this.#options.report(new Error(message, { cause: refusal }));
      if (isOutage(refusal)) return void pause(this.#link.retryMs).then(() => this.#send(result));
    }
    const job = this.#jobs.get(result.leaseId);
    if (job && (status !== 200 || (body as { run_status?: string }).run_status !== "running")) {
      this.#options.desk.resultCache.forget(job.lease.run_id);
    }
    this.#jobs.delete(result.leaseId);
  }

  readonly #send = (result: Result): void => {
    this.#outbox.add(result);
    this.#wake();
  };

  #accept(leases: Lease[]): void {
    if (this.#hasEnded) return;
    this.#link.claimWorked();
    for (const lease of leases) {
      const job = new Job(lease, this.#options.spans, this.#send);
      this.#jobs.set(lease.lease_id, job);
      this.#run(job);
    }
  }

  async #run(job: Job): Promise<void> {
    const { desk, catalog } = this.#options;
    const { lease } = job;
    try {
      if (!lease.started) {
        await retrying(() => desk.renew(lease.lease_id, "started"), {
          shouldRetry: isOutage,
          signal: job.context.signal,
          longestDelayMs: this.#link.retryMs,
        });
      }
      job.run(catalog.handlerFor(lease));
    } catch (error) {
      this.#lose(job, error);
    }
  }

  #heartbeat(job: Job): void {
    this.#options.desk.renew(job.lease.lease_id, "heartbeat").catch((error) => {
      if (!isOutage(error)) this.#lose(job, error);
    });
  }

  #lose(job: Job, error: unknown): void {
    // A result on its way gets its own answer, and holds the slot until then.
    if (job.isOver) return;
    if (!(error instanceof ApiError && LOST_LEASE_STATUSES.includes(error.status))) {
      return this.end(error);
    }
    job.drop(error);
    this.#jobs.delete(job.lease.lease_id);
    this.#wake();
  }
}
