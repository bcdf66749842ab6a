import type { Rayline } from "../client/client.ts";
import type { CodeWorkflow } from "../code/workflow.ts";
import type { Connection } from "../http/connection.ts";
import { randomHex } from "../random.ts";
import { after } from "../timers.ts";
import type { Servable } from "../types/handlers.ts";
import { Catalog } from "./catalog.ts";
import { Dispatcher } from "./dispatcher.ts";
import { SpanSender } from "./span_sender.ts";
import { WorkerApi } from "./worker_api.ts";

const MAX_WAIT_MS = 60_000;
const SPAN_FLUSH_MS = 2000;

export interface WorkerOptions {
  /** Shown with each attempt that this worker takes. By default a random one. */
  workerId?: string;
  /** How many steps it runs at once, where a code workflow's run counts as one. By default 4. */
  concurrency?: number;
  /** How long each poll for work may wait. By default 20000. */
  waitMs?: number;
  /** Called for errors that no run shows, such as an outage. By default `console.warn`. */
  onError?: (error: Error) => void;
}

interface Service {
  dispatcher: Dispatcher;
  registered: Promise<void>;
  ended: Promise<void>;
}

/**
 * Runs the steps of the workflows registered with it, and outlasts restarts of the daemon.
 *
 * ```ts
 * await new Worker(ray, { concurrency: 8 }).register(greet).serve();
 * ```
 */
export class Worker {
  readonly workerId: string;
  readonly #connection: Connection;
  readonly #settings: { concurrency: number; waitMs: number; report(error: Error): void };
  readonly #catalog = new Catalog();
  #service: Service | undefined;
  #isServed = false;
  #isStopped = false;

  constructor(client: Rayline, options: WorkerOptions = {}) {
    const { workerId, concurrency = 4, waitMs = 20_000, onError = warn } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError(`concurrency must be a whole number from 1, not ${concurrency}`);
    }
    if (!Number.isInteger(waitMs) || waitMs < 0 || waitMs > MAX_WAIT_MS) {
      throw new RangeError(`waitMs must be a whole number up to ${MAX_WAIT_MS}, not ${waitMs}`);
    }
    this.workerId = workerId ?? `worker_${randomHex(6)}`;
    this.#connection = client.connection;
    // In a task of its own, so that a listener that throws cannot corrupt the worker's state.
    const report = (error: Error): void => queueMicrotask(() => onError(error));
    this.#settings = { concurrency, waitMs, report };
  }

  /** Adds workflows, perhaps several versions of one. They are stored when the worker starts. */
  register(...workflows: (Servable | CodeWorkflow)[]): this {
    if (this.#service) throw new Error("Register every workflow before the worker starts");
    for (const workflow of workflows) this.#catalog.add(workflow);
    return this;
  }

  /** Works until `stop()`. It rejects if the daemon refuses the worker's key or a definition. */
  async serve(): Promise<void> {
    this.#isServed = true;
    await this.#running().ended;
  }

  /** Works in the background, and resolves once runs of its workflows can be started. */
  async start(): Promise<void> {
    const { registered, ended } = this.#running();
    await Promise.race([registered, ended]);
  }

  /**
   * Takes no more steps, and resolves when the daemon has the results of the running ones. After
   * `timeoutMs` it aborts what is left and lets those leases expire.
   */
  async stop({ timeoutMs = Infinity }: { timeoutMs?: number } = {}): Promise<void> {
    if (!this.#service) return;
    this.#isStopped = true;
    const { dispatcher, ended } = this.#service;
    dispatcher.drain();
    const cancelTimer = after(timeoutMs, () => dispatcher.end());
    await ended.catch(() => {});
    cancelTimer();
  }

  #running(): Service {
    if (this.#isStopped) throw new Error("This worker has been stopped. Make a new one");
    return this.#service ??= this.#begin();
  }

  #begin(): Service {
    const documents = this.#catalog.documents();
    if (documents.length === 0) throw new Error("Register a workflow before the worker starts");
    const { report } = this.#settings;
    const spans = new SpanSender(this.#connection, report);
    let onRegistered!: () => void;
    let onEnded!: (error?: unknown) => void;
    const registered = new Promise<void>((resolve) => onRegistered = resolve);
    const ended = new Promise<unknown>((resolve) => onEnded = resolve).then(async (error) => {
      await spans.close(SPAN_FLUSH_MS);
      if (error) throw error;
    });
    // Once `start()` has resolved, no caller is left to catch an error, so it is reported.
    registered.then(() => ended).catch((error) => this.#isServed || report(error));

    const api = new WorkerApi(this.#connection, this.workerId, documents);
    const parts = { api, catalog: this.#catalog, spans, onRegistered, onEnded };
    return { dispatcher: new Dispatcher({ ...this.#settings, ...parts }), registered, ended };
  }
}

function warn(error: Error): void {
  console.warn(`Rayline worker: ${error.message}`);
}
