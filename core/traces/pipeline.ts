// The one way into the trace store: sample, redact, store, queue for forwarding.

import type { Clock } from "../base/clock.ts";
import type { Store } from "../store/store.ts";
import type { TraceStore } from "../store/traces/store.ts";
import { createRedactor, NO_REDACTION, type Redactor } from "./redaction/redactor.ts";
import { SpanBatch } from "./span_batch.ts";
import type { TraceDatabase } from "./trace_database.ts";

const MAX_TOMBSTONES = 20_000;
/** When the queue is full, its oldest spans are dropped. */
const MAX_SPANS_TO_FORWARD = 100_000;

export interface PipelineOptions {
  /** The share of traces that are kept, from 0 to 1. */
  sample?: number;
  noRedact?: boolean;
  redactKey?: string;
  /** More parts of key names whose values are masked. */
  maskedNames?: string[];
  /** Whether stored spans are queued for another collector. */
  isForwarded?: boolean;
}

export class Pipeline {
  readonly db: TraceDatabase;
  readonly clock: Clock;
  readonly options: PipelineOptions;
  /** Called after each commit of spans. */
  readonly onWritten: (() => void) | undefined;
  readonly #runStore: Store;
  readonly #sampleBelow: bigint | undefined;
  readonly #redactors = new WeakMap<TraceStore, Redactor>();
  readonly #tombstones = new Set<string>();

  constructor(
    db: TraceDatabase,
    { store, clock }: { store: Store; clock: Clock },
    options: PipelineOptions,
    onWritten?: () => void,
  ) {
    this.#runStore = store;
    this.db = db;
    this.clock = clock;
    this.options = options;
    this.onWritten = onWritten;
    const { sample = 1 } = options;
    this.#sampleBelow = sample < 1 ? BigInt(Math.ceil(sample * 2 ** 64)) : undefined;
  }

  get keepsNothing(): boolean {
    return this.#sampleBelow === 0n;
  }

  readonly keeps = (project: string, traceId: string): boolean =>
    (this.#sampleBelow === undefined || BigInt(`0x${traceId.slice(16)}`) < this.#sampleBelow) &&
    !this.wasDeleted(project, traceId);

  wasDeleted(project: string, traceId: string): boolean {
    return this.#tombstones.size > 0 && this.#tombstones.has(traceId + project);
  }

  /** Drops spans that arrive late for a deleted trace. They are seconds late, so this is not stored. */
  markDeleted(project: string, traceId: string): void {
    this.#tombstones.add(traceId + project);
    if (this.#tombstones.size > MAX_TOMBSTONES) {
      this.#tombstones.delete(this.#tombstones.values().next().value!);
    }
  }

  redactorOf(store: TraceStore): Redactor {
    return this.options.noRedact ? NO_REDACTION : this.#fullRedactorOf(store);
  }

  /** The id both hashed and plain, since `--no-redact` may have been set for some of the time. */
  storedIdsOfUser(store: TraceStore, plainUserId: string): string[] {
    return [this.#fullRedactorOf(store).userId(plainUserId), plainUserId];
  }

  /** Commits, without an fsync, the spans that `fill` adds. It should stop once the batch is full. */
  async write<T>(fill: (batch: SpanBatch) => T): Promise<T> {
    const { isForwarded = false } = this.options;
    const value = await this.db.writeUnsynced((store) => {
      const batch = new SpanBatch({
        store,
        redactor: this.redactorOf(store),
        nowMs: this.clock.nowMs(),
        isForwarded,
        keeps: this.keeps,
        runInputOf: (trace) => this.#runStore.outbox.inputOfTrace.get(trace)?.value,
      });
      const filled = fill(batch);
      batch.finish();
      if (isForwarded) store.forwardQueue.keepNewest.run({ count: MAX_SPANS_TO_FORWARD });
      return filled;
    });
    this.onWritten?.();
    return value;
  }

  #fullRedactorOf(store: TraceStore): Redactor {
    const { redactKey, maskedNames } = this.options;
    const redactor = this.#redactors.get(store) ??
      createRedactor(redactKey ?? store.settings.redactKey.one().value, maskedNames);
    this.#redactors.set(store, redactor);
    return redactor;
  }
}
