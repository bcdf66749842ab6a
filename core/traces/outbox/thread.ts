// A second thread lands the slices while runs are busy, so that tracing does not slow them.
//
// It has a heap of its own, so it lives only as long as the backlogs do. For each slice it borrows
// the whole trace store: to everything else, a slice is still one step that happens at once.

import type { Engine } from "../../engine/engine.ts";
import { explain } from "../../base/errors.ts";
import type { Pipeline, PipelineOptions } from "../pipeline.ts";
import type { Loan } from "../store_keeper.ts";
import type { Landed, Slice } from "./slice.ts";

const LINGER_MS = 2000;

export interface Order {
  storeFile: string;
  traceFile: string;
  options: PipelineOptions;
  loan: Loan;
  nowMs: number;
  slice: Slice;
}

/** With neither, it says that the thread is ready, or has closed its stores. */
export type Reply = { landed?: Landed; problem?: string };

export class SliceThread implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #pipeline: Pipeline;
  /** Set while it is ready for an order. */
  #idle: Worker | undefined;
  /** What it is doing: starting, a slice or stopping. It never rejects. */
  #busy: Promise<unknown> | undefined;
  #cancelStop: (() => void) | undefined;
  #cannotStart = false;

  constructor(engine: Engine, pipeline: Pipeline) {
    this.#engine = engine;
    this.#pipeline = pipeline;
  }

  /** Starts it, or keeps it a while longer. */
  want(): void {
    if (this.#cannotStart) return;
    const { clock } = this.#engine;
    this.#cancelStop?.();
    this.#cancelStop = clock.alarm(clock.nowMs() + LINGER_MS, () => this[Symbol.asyncDispose]());
    if (!this.#idle && !this.#busy) this.#occupy(() => this.#start());
  }

  /** Gives nothing if the thread is not ready, or if the trace store is in use. */
  land(slice: Slice): Promise<Landed> | undefined {
    const { keeper, options } = this.#pipeline;
    const worker = this.#idle;
    const loan = worker && keeper.lend();
    if (!loan) return undefined;
    const { store, clock } = this.#engine;
    const files = { storeFile: store.path, traceFile: keeper.path };
    return this.#occupy(async () => {
      const order = { ...files, options, loan, nowMs: clock.nowMs(), slice };
      const { landed, problem } = await replyTo(worker, order);
      this.#idle = worker;
      if (!landed) throw new Error(problem);
      this.#pipeline.onWritten?.();
      return landed;
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#cancelStop?.();
    while (this.#busy) await this.#busy;
    const worker = this.#idle;
    if (!worker) return;
    await this.#occupy(async () => {
      await replyTo(worker, "stop").catch(this.#engine.report);
      worker.terminate();
    });
  }

  #occupy<T>(work: () => Promise<T>): Promise<T> {
    this.#idle = undefined;
    const done = work().finally(() => this.#busy = undefined);
    this.#busy = done.catch(() => {});
    return done;
  }

  async #start(): Promise<void> {
    try {
      // @ts-ignore: the build writes it, and the daemon must load from source without it.
      const source = await import("../../../dist/trace_thread.js", { with: { type: "text" } });
      const url = URL.createObjectURL(new Blob([source.default], { type: "text/javascript" }));
      const worker = new Worker(url, { type: "module" });
      await nextReply(worker).finally(() => URL.revokeObjectURL(url));
      this.#idle = worker;
    } catch (error) {
      this.#cannotStart = true;
      this.#engine.report(new Error(`Traces cannot have a thread of their own: ${explain(error)}`));
    }
  }
}

function replyTo(worker: Worker, order: Order | "stop"): Promise<Reply> {
  worker.postMessage(order);
  return nextReply(worker);
}

function nextReply(worker: Worker): Promise<Reply> {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }: MessageEvent<Reply>) => resolve(data);
    worker.onerror = (event) => (event.preventDefault(), reject(new Error(event.message)));
  });
}
