import { messageOf } from "../errors.ts";
import type { Connection } from "../http/connection.ts";
import { toJson } from "../json.ts";
import { randomHex } from "../random.ts";
import { pause } from "../timers.ts";

const MAX_SPAN_CHARS = 1_000_000;
const MAX_QUEUED_CHARS = 8_000_000;
const MAX_QUEUED_SPANS = 10_000;
/** Lets a step's result be sent first, and its spans be sent in one batch. */
const BATCH_DELAY_MS = 10;
const NO_PAYLOADS = {
  input: undefined,
  output: undefined,
  attributes: undefined,
  metadata: undefined,
};

/** Sends spans in the background. It drops those it cannot send, so it never delays a step. */
export class SpanSender {
  readonly #connection: Connection;
  readonly #report: (error: Error) => void;
  readonly #closed = new AbortController();
  #queue: string[] = [];
  #queuedChars = 0;
  #sending: Promise<void> | undefined;
  #isDropping = false;

  constructor(connection: Connection, report: (error: Error) => void) {
    this.#connection = connection;
    this.#report = report;
  }

  add(span: Record<string, unknown>): void {
    const json = jsonIfSmall(span) ?? jsonIfSmall({ ...span, ...NO_PAYLOADS });
    if (!json) return this.#reportDrop("a span is not JSON, or is too large");
    const isFull = this.#queue.length === MAX_QUEUED_SPANS ||
      this.#queuedChars + json.length > MAX_QUEUED_CHARS;
    if (isFull) return this.#reportDrop("they come faster than the daemon takes them");
    this.#queue.push(json);
    this.#queuedChars += json.length;
    this.#sending ??= this.#sendAll();
  }

  /** Sends what is queued, for at most `graceMs`. */
  async close(graceMs: number): Promise<void> {
    const timer = setTimeout(() => this.#closed.abort(), graceMs);
    await this.#sending;
    clearTimeout(timer);
    this.#closed.abort();
  }

  async #sendAll(): Promise<void> {
    await pause(BATCH_DELAY_MS);
    while (this.#queue.length > 0) {
      const json = `{"ingest_key":"${randomHex(16)}","spans":[${this.#queue.splice(0).join()}]}`;
      this.#queuedChars = 0;
      try {
        const { signal } = this.#closed;
        await this.#connection.sendRepeatably("POST", "/v1/ingest", { json, signal });
        this.#isDropping = false;
      } catch (error) {
        this.#reportDrop(messageOf(error));
      }
    }
    this.#sending = undefined;
  }

  #reportDrop(reason: string): void {
    if (!this.#isDropping) this.#report(new Error(`Spans are being dropped: ${reason}`));
    this.#isDropping = true;
  }
}

function jsonIfSmall(span: object): string | undefined {
  try {
    const json = toJson(span);
    return json.length <= MAX_SPAN_CHARS ? json : undefined;
  } catch {
    return undefined;
  }
}
