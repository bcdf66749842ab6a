import type { Clock } from "../../core/base/clock.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { yieldIfLarge } from "../../core/base/event_loop.ts";
import { type Json, parseJson } from "../../core/base/json.ts";
import { MAX_BODY_BYTES, MiB } from "../../core/base/limits.ts";

const MAX_DEPTH = 128;
/** The most objects and arrays in a body. Parsed, each costs far more than its two bytes. */
const MAX_CONTAINERS = 1_000_000;

export interface RequestTimeouts {
  clock: Clock;
  requestTimeoutMs: number;
}

/** The body as JSON, whatever its Content-Type says. An empty one is `{}`. */
export async function readJson(request: Request, timeouts: RequestTimeouts): Promise<Json> {
  return await jsonOf(await readBytes(request, timeouts));
}

export async function jsonOf(bytes: Uint8Array): Promise<Json> {
  try {
    await yieldIfLarge(bytes.length);
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    await yieldIfLarge(bytes.length);
    checkShape(bytes);
    await yieldIfLarge(bytes.length);
    const value = text.trim() === "" ? {} : parseJson(text);
    await yieldIfLarge(bytes.length);
    return value;
  } catch (error) {
    if (error instanceof RaylineError) throw error;
    throw new RaylineError({
      code: "bad_request",
      message: `The body is not JSON in UTF-8: ${explain(error)}`,
    });
  }
}

/** The body, unzipped if it says so. */
export function readBytes(request: Request, timeouts: RequestTimeouts): Promise<Uint8Array> {
  return withTimeout(timeouts, () => bounded(request).bytes());
}

/** For an upload, which may take any time so long as it does not stall. */
export async function* readChunks(
  request: Request,
  timeouts: RequestTimeouts,
): AsyncGenerator<Uint8Array> {
  const reader = request.body?.getReader();
  for (let next; reader && !(next = await withTimeout(timeouts, () => reader.read())).done;) {
    yield next.value;
  }
}

export async function withTimeout<T>(
  { clock, requestTimeoutMs }: RequestTimeouts,
  read: () => Promise<T>,
): Promise<T> {
  const { promise: timedOut, reject } = Promise.withResolvers<never>();
  const cancelAlarm = clock.alarm(clock.nowMs() + requestTimeoutMs, () => {
    const message = `The body did not arrive within ${requestTimeoutMs / 1000} s`;
    reject(new RaylineError({ code: "timeout", message }));
  });
  try {
    return await Promise.race([read(), timedOut]);
  } catch (error) {
    if (error instanceof RaylineError) throw error;
    throw new RaylineError({
      code: "bad_request",
      message: `Cannot read the body: ${explain(error)}`,
    });
  } finally {
    cancelAlarm();
  }
}

function bounded(request: Request): Body {
  const declaredBytes = request.headers.get("content-length");
  if (Number(declaredBytes) > MAX_BODY_BYTES) {
    throw tooLarge(`is larger than ${MAX_BODY_BYTES / MiB} MiB`);
  }
  const encoding = request.headers.get("content-encoding")?.toLowerCase() || "identity";
  const isZipped = encoding === "gzip";
  if (!isZipped && encoding !== "identity") {
    const message = `The body's Content-Encoding is ${JSON.stringify(encoding)}`;
    throw new RaylineError({ code: "bad_request", message, hint: "Send it plain, or as gzip" });
  }
  if (declaredBytes !== null && !isZipped) return request;
  const sent = request.body?.pipeThrough(limit());
  return new Response(
    isZipped ? sent?.pipeThrough(new DecompressionStream("gzip")).pipeThrough(limit()) : sent,
  );
}

function limit(): TransformStream<Uint8Array<ArrayBuffer>, Uint8Array<ArrayBuffer>> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, out) {
      if ((bytes += chunk.length) > MAX_BODY_BYTES) {
        throw tooLarge(`is larger than ${MAX_BODY_BYTES / MiB} MiB`);
      }
      out.enqueue(chunk);
    },
  });
}

const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = new TextEncoder()
  .encode('"\\[]{}');

/** Limits depth and size before parsing, since later code walks values recursively. */
function checkShape(bytes: Uint8Array): void {
  let depth = 0;
  let containers = 0;
  let inString = false;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) inString = !inString;
    else if (inString) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth--;
    else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      if (++containers > MAX_CONTAINERS) {
        throw tooLarge(`has more than ${MAX_CONTAINERS} objects and arrays`);
      }
      if (++depth <= MAX_DEPTH) continue;
      const message = `The body nests more than ${MAX_DEPTH} levels deep`;
      throw new RaylineError({
        code: "bad_request",
        message,
        hint: "Flatten it, or send it as a string",
      });
    }
  }
}

function tooLarge(problem: string): RaylineError {
  return new RaylineError({
    code: "payload_too_large",
    message: `The body ${problem}`,
    hint: "Keep large data in a file, and send its path or URL",
  });
}
