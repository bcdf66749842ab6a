import { messageOf } from "../errors.ts";
import type { Connection } from "../http/connection.ts";
import { randomHex } from "../random.ts";
import { pause } from "../timers.ts";

const MAX_SPAN_CHARS = 1_000_000;
const MAX_QUEUED_CHARS = 8_000_000;
const MAX_QUEUED_SPANS = 10_000;
/** Lets a step's result go first, and its spans go together. */
const GATHER_MS = 10;
const NO_PAYLOADS = {
  input: undefined,
  output: undefined,
  attributes: undefined,
  metadata: undefined,
};

/** Sends spans beside the steps, never in their way: what cannot be sent is dropped. */
export class SpanSender {
  readonly #connection: Connection;
  readonly #report: (error: Error) => void;
  readonly #givenUp = new AbortController();
  #queue: string[] = [];
  #queuedChars = 0;
  #sending: Promise<void> | undefined;
  #isLosingSpans = false;

  constructor(connection: Connection, report: (error: Error) => void) {
    this.#connection = connection;
    this.#report = report;
  }

  add(span: Record<string, unknown>): void {
    const json = jsonIfSmall(span) ?? jsonIfSmall({ ...span, ...NO_PAYLOADS });
    if (!json) return this.#lose("a span is not JSON, or is too large");
    const isFull = this.#queue.length === MAX_QUEUED_SPANS ||
      this.#queuedChars + json.length > MAX_QUEUED_CHARS;
    if (isFull) return this.#lose("they come faster than the daemon takes them");
    this.#queue.push(json);
    this.#queuedChars += json.length;
    this.#sending ??= this.#sendAll();
  }

  /** Sends what is queued, for at most `graceMs`. */
  async close(graceMs: number): Promise<void> {
    const timer = setTimeout(() => this.#givenUp.abort(), graceMs);
    await this.#sending;
    clearTimeout(timer);
    this.#givenUp.abort();
  }

  async #sendAll(): Promise<void> {
    await pause(GATHER_MS);
    while (this.#queue.length > 0) {
      const json = `{"ingest_key":"${randomHex(16)}","spans":[${this.#queue.splice(0).join()}]}`;
      this.#queuedChars = 0;
      try {
        const { signal } = this.#givenUp;
        await this.#connection.sendRepeatably("POST", "/v1/ingest", { json, signal });
        this.#isLosingSpans = false;
      } catch (error) {
        this.#lose(messageOf(error));
      }
    }
    this.#sending = undefined;
  }

  #lose(reason: string): void {
    if (!this.#isLosingSpans) this.#report(new Error(`Spans are being dropped: ${reason}`));
    this.#isLosingSpans = true;
  }
}

function jsonIfSmall(span: object): string | undefined {
  try {
    const json = JSON.stringify(span);
    return json.length <= MAX_SPAN_CHARS ? json : undefined;
  } catch {
    return undefined;
  }
}
