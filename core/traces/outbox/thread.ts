// A second thread writes the outbox's spans while runs are busy, so that tracing does not slow them.
// Its heap costs memory, so it stops soon after the last long backlog.

import { explain } from "../../base/errors.ts";
import type { StoreLocation } from "../../base/pool.ts";
import { startPackedThread } from "../../base/threads.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Pipeline, PipelineOptions } from "../pipeline.ts";
import type { Slice, SliceResult } from "./slice.ts";

/** The build sets this to the packed bundle of `thread_main.ts`. It is unset when run from source. */
declare const BUNDLED_THREAD: string | undefined;

/** Long enough for V8 to collect the garbage of the busy spell first. See `#stopAfterBacklog`. */
const IDLE_TIMEOUT_MS = 6000;

export interface ThreadRequest {
  runStore: StoreLocation;
  traceStore: StoreLocation;
  options: PipelineOptions;
  nowMs: number;
  slice: Slice;
}

/** An empty reply says that the thread is ready, or has closed its stores. */
export type ThreadReply = { result?: SliceResult; problem?: string };

export class OutboxThread implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #pipeline: Pipeline;
  /** Set while it is ready for a request. */
  #idle: Worker | undefined;
  /** Set while it starts, writes or stops. It never rejects. */
  #busy: Promise<unknown> | undefined;
  #cancelStop: (() => void) | undefined;
  #cannotStart = false;

  constructor(engine: Engine, pipeline: Pipeline) {
    this.#engine = engine;
    this.#pipeline = pipeline;
  }

  /** Starts the thread, or puts off its stop. */
  keepAlive(): void {
    if (this.#cannotStart) return;
    const { clock } = this.#engine;
    const stopMs = clock.nowMs() + IDLE_TIMEOUT_MS;
    this.#cancelStop?.();
    this.#cancelStop = clock.alarm(stopMs, () => this.#stopAfterBacklog());
    if (!this.#idle && !this.#busy) this.#whileBusy(this.#start());
  }

  /** Returns undefined if the thread is not ready, or if the trace store is in use. */
  write(slice: Slice): Promise<SliceResult> | undefined {
    const { db, options, onWritten } = this.#pipeline;
    const { store, clock } = this.#engine;
    const worker = this.#idle;
    const stores = { runStore: store.location, traceStore: db.location };
    const written = worker && db.writeOnThread(async () => {
      const reply = await send(worker, { ...stores, options, nowMs: clock.nowMs(), slice });
      if (!reply.result) throw new Error(reply.problem);
      onWritten?.();
      return reply.result;
    });
    return written && this.#whileBusy(written, worker);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#cancelStop?.();
    while (this.#busy) await this.#busy;
    const worker = this.#idle;
    if (!worker) return;
    await this.#whileBusy(send(worker, "stop").catch(this.#engine.report));
    worker.terminate();
  }

  /** Deno gives free memory back to the system only when a thread ends, so the caches go first. */
  async #stopAfterBacklog(): Promise<void> {
    this.#engine.store.upkeep.file.freeCache();
    // The outbox reports a trace store that cannot be used.
    const freed = this.#pipeline.db.read(({ file }) => file.freeCache()).catch(() => {});
    await Promise.all([freed, this[Symbol.asyncDispose]()]);
  }

  /** `idleAfter` is ready for requests again once `work` has settled. */
  #whileBusy<T>(work: Promise<T>, idleAfter?: Worker): Promise<T> {
    this.#idle = undefined;
    const done = work.finally(() => {
      this.#busy = undefined;
      this.#idle ??= idleAfter;
    });
    this.#busy = done.catch(() => {});
    return done;
  }

  async #start(): Promise<void> {
    try {
      const worker = typeof BUNDLED_THREAD === "string"
        ? startPackedThread(BUNDLED_THREAD)
        : new Worker(import.meta.resolve("./thread_main.ts"), { type: "module" });
      await nextReply(worker);
      this.#idle = worker;
    } catch (error) {
      this.#cannotStart = true;
      this.#engine.report(new Error(`Traces cannot have a thread of their own: ${explain(error)}`));
    }
  }
}

function send(worker: Worker, request: ThreadRequest | "stop"): Promise<ThreadReply> {
  worker.postMessage(request);
  return nextReply(worker);
}

function nextReply(worker: Worker): Promise<ThreadReply> {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }: MessageEvent<ThreadReply>) => resolve(data);
    worker.onerror = (event) => (event.preventDefault(), reject(new Error(event.message)));
  });
}
