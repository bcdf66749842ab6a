import type { Clock } from "../../core/base/clock.ts";
import type { Core } from "../../core/core.ts";
import { followEvents } from "../../core/views/journal.ts";
import { findRun } from "../../core/views/runs.ts";
import type { RunEvent } from "../../protocol/replies/runs.ts";
import type { Caller } from "./access/keys.ts";
import type { Call } from "./route.ts";

const KEEP_ALIVE_MS = 15_000;

/** Produces a stream's text on demand, and ends soon after `closing` aborts. */
export type Source = (closing: AbortSignal) => AsyncIterator<string | Uint8Array>;

interface OpenStream {
  send(text: string | Uint8Array): void;
  closing: AbortController;
  hearsNotices: boolean;
  /** Of the caller's key. */
  revoked?: AbortSignal;
  /** Ends it now, with nothing more sent. */
  cut(): void;
}

export function frame(data: unknown, id?: number, event?: string): string {
  const head = `${id === undefined ? "" : `id: ${id}\n`}${event ? `event: ${event}\n` : ""}`;
  return `${head}data: ${JSON.stringify(data)}\n\n`;
}

/** The id that a stream resumes after, or -1 for its start. */
export function lastEventId({ headers }: Request): number {
  const id = headers.get("last-event-id") ?? "";
  return /^\d{1,15}$/.test(id) ? Number(id) : -1;
}

/** A response whose body is produced only as fast as it is read. */
export function textStream(
  source: AsyncIterable<string> | Iterable<string>,
  contentType: string,
): Response {
  const body = ReadableStream.from(source).pipeThrough(new TextEncoderStream());
  return new Response(body, { headers: { "content-type": contentType } });
}

const JSON_CHUNK_CHARS = 256 * 1024;

type Items = Iterable<unknown> | AsyncIterable<unknown>;

/** A JSON array that is sent in chunks, so that no size fills memory. */
export function streamArray(items: Items): Promise<Response> {
  return jsonStream(jsonArray(items));
}

/** A JSON object whose `field` is such an array. It has at least one other field. */
export function streamObject<Field extends string>(
  value: Record<NoInfer<Field>, Items>,
  field: Field,
): Promise<Response> {
  const others = JSON.stringify({ ...value, [field]: undefined }).slice(0, -1);
  return jsonStream(jsonArray(value[field], `${others},"${field}":`, "}"));
}

async function* jsonArray(items: Items, before = "", after = ""): AsyncGenerator<string> {
  let chunk = `${before}[`;
  let comma = "";
  for await (const item of items) {
    chunk += comma + JSON.stringify(item);
    comma = ",";
    if (chunk.length < JSON_CHUNK_CHARS) continue;
    yield chunk;
    chunk = "";
  }
  yield `${chunk}]${after}`;
}

/** The first chunk is read at once, so a reply of ordinary size is a consistent snapshot. */
async function jsonStream(chunks: AsyncGenerator<string>): Promise<Response> {
  const first = [(await chunks.next()).value, (await chunks.next()).value];
  if (first[1] === undefined) {
    return new Response(first[0], { headers: { "content-type": "application/json" } });
  }
  async function* all() {
    yield* first;
    yield* chunks;
  }
  return textStream(all(), "application/json");
}

/** The daemon's open event streams. */
export class Streams {
  readonly #clock: Clock;
  readonly #open = new Set<OpenStream>();
  #cancelKeepAlive?: () => void;
  #isClosed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  open(
    { identity: { revoked } }: Caller,
    source: Source,
    { hearsNotices }: { hearsNotices: boolean },
  ): Response {
    const closing = new AbortController();
    const texts = source(closing.signal);
    const encoder = new TextEncoder();
    let stream: OpenStream;
    const drop = () => {
      this.#open.delete(stream);
      closing.abort();
      texts.return?.().catch(() => {});
    };
    const body = new ReadableStream<Uint8Array>({
      pull: async (controller) => {
        // Register on the first read: the body of a HEAD reply is dropped without a cancel.
        if (!stream) {
          stream = {
            send: (text) =>
              controller.enqueue(typeof text === "string" ? encoder.encode(text) : text),
            closing,
            hearsNotices,
            revoked,
            cut() {
              drop();
              controller.close();
            },
          };
          if (revoked?.aborted) return stream.cut();
          revoked?.addEventListener("abort", this.#cutRevoked);
          this.#open.add(stream);
          if (this.#isClosed) closing.abort();
          else this.#keepAlive();
          return stream.send(": connected\n\n");
        }
        const next = await texts.next().catch((error: unknown) => {
          this.#open.delete(stream);
          throw error;
        });
        if (!this.#open.has(stream)) return;
        if (!next.done) return stream.send(next.value);
        this.#open.delete(stream);
        controller.close();
      },
      cancel: drop,
    }, { highWaterMark: 0 });
    return new Response(body, {
      headers: {
        "content-type": "text/event-stream",
        "cache-control": "no-cache",
        "x-accel-buffering": "no",
      },
    });
  }

  /** Sends a daemon-wide event, which has no id and is never replayed. */
  notify(notice: unknown): void {
    for (const stream of this.#open) if (stream.hearsNotices) stream.send(frame(notice));
  }

  /** A stream that opens after this is closed at once. */
  closeAll(): void {
    this.#isClosed = true;
    this.#cancelKeepAlive?.();
    for (const { closing } of this.#open) closing.abort();
  }

  // One function, so that a key has one listener however many streams it opens.
  readonly #cutRevoked = (): void => {
    for (const stream of this.#open) if (stream.revoked?.aborted) stream.cut();
  };

  // One alarm serves every stream, and none is set while there is no stream.
  #keepAlive(): void {
    if (this.#cancelKeepAlive || this.#open.size === 0) return;
    this.#cancelKeepAlive = this.#clock.alarm(this.#clock.nowMs() + KEEP_ALIVE_MS, () => {
      this.#cancelKeepAlive = undefined;
      for (const stream of this.#open) stream.send(": keep-alive\n\n");
      this.#keepAlive();
    });
  }
}

/** Makes streams of a run's journal in one format. `render` gives an event's frame, or "". */
export function journalStreamer(
  render: (event: RunEvent) => string,
  options: { hearsNotices: boolean },
): (call: Call, runId: string, after: number) => Promise<Response> {
  // Streams share their pages, so each page is rendered once.
  const rendered = new WeakMap<RunEvent[], Uint8Array>();

  async function* frames(core: Core, runId: string, after: number, closing: AbortSignal) {
    for await (const page of followEvents(core, runId, after, closing)) {
      const bytes = rendered.get(page) ?? new TextEncoder().encode(page.map(render).join(""));
      rendered.set(page, bytes);
      if (bytes.length > 0) yield bytes;
    }
  }

  /** Whether the run has ended, and nothing past `after` has a frame in this format. */
  async function isFinished(core: Core, runId: string, after: number): Promise<boolean> {
    if ((await findRun(core, runId))?.status === "running") return false;
    for await (const _ of frames(core, runId, after, AbortSignal.abort())) return false;
    return true;
  }

  // A browser's EventSource connects again after every close, until it gets a 204.
  return async ({ core, daemon, caller }, runId, after) =>
    after >= 0 && await isFinished(core, runId, after)
      ? new Response(null, { status: 204 })
      : daemon.streams.open(caller, (closing) => frames(core, runId, after, closing), options);
}
