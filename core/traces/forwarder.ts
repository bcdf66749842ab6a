// Copies stored spans to another collector. The queue is rows in the trace store, so it holds no
// memory, outlives a restart, and loses an erased span in the same transaction as the store does.

import type { Engine } from "../engine/engine.ts";
import { explain } from "../errors.ts";
import { MiB } from "../limits.ts";
import type { TraceStore } from "../store/traces/store.ts";
import { type StoredSpan, writeOtlp } from "./otlp/write.ts";
import type { StoreKeeper } from "./store_keeper.ts";

const MAX_REQUEST_SPANS = 256;
const MAX_REQUEST_CHARS = MiB;
const REQUEST_TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
/** These blame the spans themselves, so sending them again would only hold up the rest. */
const REFUSED_FOR_GOOD = [400, 413, 422];

export interface ForwardOptions {
  /** Where the spans are posted. */
  url: string;
  headers: [name: string, value: string][];
}

export class Forwarder implements AsyncDisposable {
  readonly #keeper: StoreKeeper;
  readonly #engine: Pick<Engine, "clock" | "report">;
  readonly #options: ForwardOptions;
  #working: Promise<void> | undefined;
  #request: AbortController | undefined;
  #cancelAlarm: (() => void) | undefined;
  #failures = 0;
  #isStopped = false;

  constructor(keeper: StoreKeeper, engine: Engine, options: ForwardOptions) {
    this.#keeper = keeper;
    this.#engine = engine;
    this.#options = options;
    this.wake();
  }

  wake(): void {
    this.#sendIn(0);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isStopped = true;
    this.#cancelAlarm?.();
    this.#request?.abort();
    await this.#working;
  }

  #sendIn(delayMs: number): void {
    if (this.#cancelAlarm || this.#isStopped) return;
    const { clock } = this.#engine;
    this.#cancelAlarm = clock.alarm(clock.nowMs() + delayMs, () => this.#working = this.#sendAll());
  }

  async #sendAll(): Promise<void> {
    try {
      const { encode } = await import("./otlp/protobuf.ts");
      for (let next; !this.#isStopped && (next = this.#keeper.read(oldestQueued));) {
        const { spans, id } = next;
        await this.#post(encode("Request", writeOtlp(spans)), spans.length);
        this.#keeper.writeUnsynced(({ forwardQueue }) => forwardQueue.deleteThrough.run({ id }));
        this.#failures = 0;
      }
      this.#cancelAlarm = undefined;
    } catch (error) {
      if (this.#isStopped) return;
      if (this.#failures === 0) this.#report(`${reasonFor(error)}. They are queued meanwhile`);
      this.#cancelAlarm = undefined;
      this.#sendIn(Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LONGEST_RETRY_MS));
    }
  }

  async #post(body: Uint8Array<ArrayBuffer>, count: number): Promise<void> {
    const { clock } = this.#engine;
    const request = this.#request = new AbortController();
    const late = new Error(`no answer within ${REQUEST_TIMEOUT_MS / 1000} s`);
    const callOff = clock.alarm(clock.nowMs() + REQUEST_TIMEOUT_MS, () => request.abort(late));
    try {
      const headers = new Headers(this.#options.headers);
      headers.set("content-type", "application/x-protobuf");
      // A redirect would take the headers, which hold a key, to wherever it points.
      const response = await fetch(this.#options.url, {
        method: "POST",
        headers,
        body,
        redirect: "manual",
        signal: request.signal,
      });
      await response.body?.cancel();
      if (response.ok) return;
      const problem = `it answered ${response.status}`;
      if (!REFUSED_FOR_GOOD.includes(response.status)) throw new Error(problem);
      this.#report(`${problem}, so ${count} spans were left out`);
    } finally {
      callOff();
    }
  }

  #report(problem: string): void {
    const { origin } = new URL(this.#options.url);
    this.#engine.report(new Error(`Cannot forward spans to ${origin}: ${problem}`));
  }
}

/** `fetch` gives its reason as a cause, after the whole URL, which may hold a key. */
function reasonFor(error: unknown): string {
  return explain(error instanceof TypeError ? error.cause ?? error : error)
    .replace(/^error sending request.*? for url \(\S*\): /, "").replace(
      /https?:\/\/\S+/g,
      "its URL",
    );
}

/** With the id of the last one's place in the queue. */
function oldestQueued(store: TraceStore): { spans: StoredSpan[]; id: number } | undefined {
  const spans: StoredSpan[] = [];
  let id: number | undefined;
  let chars = 0;
  for (const queued of store.forwardQueue.oldest.all({ limit: MAX_REQUEST_SPANS })) {
    const span = { ...store.spans.byId.one({ id: queued.span }), traceId: queued.traceId };
    spans.push(span);
    id = queued.id;
    if ((chars += JSON.stringify(span).length) > MAX_REQUEST_CHARS) break;
  }
  return id === undefined ? undefined : { spans, id };
}
