// Copies stored spans to another collector. The queue is rows in the trace store, so it holds no
// memory, outlives a restart, and loses an erased span in the same transaction as the store does.

import { Buffer } from "node:buffer";
import { explain } from "../base/errors.ts";
import { KiB } from "../base/limits.ts";
import { fetchOutgoing, retryAfterMs } from "../base/outgoing.ts";
import type { Engine } from "../engine/engine.ts";
import type { TraceStore } from "../store/traces/store.ts";
import { type StoredSpan, writeOtlp } from "./otlp/write.ts";
import type { TraceDatabase } from "./trace_database.ts";

const MAX_REQUEST_SPANS = 256;
/** Under the 1 MiB that nginx takes by default. */
const MAX_REQUEST_BYTES = 1_000_000;
const MAX_REPLY_BYTES = 64 * KiB;
const REQUEST_TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
/** These mean that the spans are invalid, so a retry would only block the rest of the queue. */
const NON_RETRYABLE_STATUSES = [400, 413, 422];

export interface ForwardOptions {
  /** Where the spans are posted. */
  url: string;
  headers: [name: string, value: string][];
}

type Reply = Pick<Response, "ok" | "status" | "headers"> & { body: Uint8Array };

export class Forwarder implements AsyncDisposable {
  readonly #db: TraceDatabase;
  readonly #engine: Pick<Engine, "clock" | "report">;
  readonly #options: ForwardOptions;
  #working: Promise<void> | undefined;
  #request: AbortController | undefined;
  #cancelAlarm: (() => void) | undefined;
  /** Halved whenever the collector finds a batch too large. */
  #maxBytes = MAX_REQUEST_BYTES;
  #failures = 0;
  #isStopped = false;

  constructor(db: TraceDatabase, engine: Engine, options: ForwardOptions) {
    this.#db = db;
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
    let waitMs = 0;
    try {
      const { encode, rejectionIn } = await import("./otlp/protobuf.ts");
      const bodyOf = (spans: StoredSpan[]) => encode("Request", writeOtlp(spans));
      const nextBatch = (store: TraceStore) => {
        const batch = oldestQueued(store, this.#maxBytes, (span) => bodyOf([span]).length);
        // Cleared within the read, so that the very next write wakes the forwarder again.
        if (!batch) this.#cancelAlarm = undefined;
        return batch;
      };
      for (let next; !this.#isStopped && (next = await this.#db.read(nextBatch));) {
        const { spans, id } = next;
        const body = bodyOf(spans);
        const reply = await this.#post(body);
        if (reply.status === 413 && spans.length > 1) {
          this.#maxBytes = body.length / 2;
          continue;
        }
        if (reply.ok) {
          const rejection = rejectionIn(reply.body);
          if (rejection) this.#report(`it rejected ${rejection}`);
        } else if (NON_RETRYABLE_STATUSES.includes(reply.status)) {
          this.#report(`it answered ${reply.status}, so ${spans.length} spans were left out`);
        } else {
          waitMs = retryAfterMs(reply.headers, this.#engine.clock.nowMs());
          throw new Error(`it answered ${reply.status}`);
        }
        await this.#db.writeUnsynced(({ forwardQueue }) => forwardQueue.deleteThrough.run({ id }));
        this.#failures = 0;
      }
    } catch (error) {
      if (this.#isStopped) return;
      if (this.#failures === 0) this.#report(`${reasonFor(error)}. They are queued meanwhile`);
      this.#cancelAlarm = undefined;
      const backoffMs = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LONGEST_RETRY_MS);
      this.#sendIn(Math.max(backoffMs, waitMs));
    }
  }

  async #post(body: Uint8Array<ArrayBuffer>): Promise<Reply> {
    const { clock } = this.#engine;
    const request = this.#request = new AbortController();
    const late = new Error(`no answer within ${REQUEST_TIMEOUT_MS / 1000} s`);
    const cancelTimeout = clock.alarm(
      clock.nowMs() + REQUEST_TIMEOUT_MS,
      () => request.abort(late),
    );
    try {
      const headers = new Headers(this.#options.headers);
      headers.set("content-type", "application/x-protobuf");
      // A redirect would take the headers, which hold a key, to wherever it points.
      const response = await fetchOutgoing(this.#options.url, {
        method: "POST",
        headers,
        body,
        redirect: "manual",
        signal: request.signal,
      });
      const { ok, status } = response;
      return { ok, status, headers: response.headers, body: await startOf(response) };
    } finally {
      cancelTimeout();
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

async function startOf({ body }: Response): Promise<Uint8Array> {
  let start = Buffer.alloc(0);
  for await (const chunk of body ?? []) {
    start = Buffer.concat([start, chunk]);
    if (start.length > MAX_REPLY_BYTES) break;
  }
  return start;
}

/** As many as fit in `maxBytes`, but at least one, with the last one's place in the queue. */
function oldestQueued(
  store: TraceStore,
  maxBytes: number,
  bytesOf: (span: StoredSpan) => number,
): { spans: StoredSpan[]; id: number } | undefined {
  const spans: StoredSpan[] = [];
  let id: number | undefined;
  let bytes = 0;
  for (const queued of store.forwardQueue.oldest.all({ limit: MAX_REQUEST_SPANS })) {
    const span = { ...store.spans.byId.one({ id: queued.span }), traceId: queued.traceId };
    if ((bytes += bytesOf(span)) > maxBytes && spans.length > 0) break;
    spans.push(span);
    id = queued.id;
  }
  return id === undefined ? undefined : { spans, id };
}
