// Content-addressed data in the run store, as a worker reads and writes it.
//
// A blob is named by the hash of its content, and travels and is stored deflated. Data of any size
// goes in slices, so that neither memory nor a commit grows with it.

import { Buffer } from "node:buffer";
import { RaylineError } from "../base/errors.ts";
import { pacer, yieldToEventLoop } from "../base/event_loop.ts";
import { sha256 } from "../base/ids.ts";
import { KiB, MiB } from "../base/limits.ts";

/** About how much one call stores or loads. */
export const BLOB_SLICE_BYTES = 256 * KiB;
/** One entry of a conversation is one blob, however large. */
const MAX_BLOB_BYTES = 64 * MiB;
const HASHES_AT_ONCE = 512;
const HASH_CHARS = 32;

// It would add 6 ms to every start of ray.
const loadZlib = () => import("node:zlib");

/** One run's blobs. Use `BlobWriter` and `readBlobs`, which do the batching and the compression. */
export interface Blobs {
  /** Those of `hashes` that the run does not have. */
  missing(hashes: string[]): Promise<string[]>;
  /** Stores the bodies by their hashes, in one commit. */
  write(bodies: Map<string, Uint8Array>): Promise<void>;
  /** The bodies of the first hashes: at least one, and about a slice. Rejects if one is missing. */
  read(hashes: string[]): Promise<Uint8Array[]>;
}

/** For work that only needs hashes. It stores nothing, and has nothing. */
export const NO_BLOBS: Blobs = {
  missing: () => Promise.resolve([]),
  write: () => Promise.resolve(),
  read: ([hash]) => Promise.reject(new Error(`There is no blob ${hash}`)),
};

export function hashOfBlob(content: string | Uint8Array): string {
  return sha256(content).slice(0, HASH_CHARS);
}

/** For a body that has come from another machine. */
export async function checkBlob(hash: string, body: Uint8Array): Promise<void> {
  const { inflateRawSync } = await loadZlib();
  try {
    if (hashOfBlob(inflateRawSync(body, { maxOutputLength: MAX_BLOB_BYTES })) === hash) return;
  } catch {
    // It is too large, or not deflated, and is refused like any other.
  }
  throw new RaylineError({
    code: "bad_request",
    message: `The blob ${hash} has another's content`,
  });
}

/** Stores what the run lacks. Nothing is sure to be stored until `flush` resolves. */
export class BlobWriter {
  readonly #blobs: Blobs;
  #pending = new Map<string, Uint8Array>();
  #pendingBytes = 0;

  constructor(blobs: Blobs) {
    this.#blobs = blobs;
  }

  /** Adds one blob, and gives its hash. */
  async add(content: string | Uint8Array): Promise<string> {
    const bytes = typeof content === "string" ? Buffer.from(content) : content;
    const hash = hashOfBlob(bytes);
    this.#pending.set(hash, bytes);
    this.#pendingBytes += bytes.length;
    if (this.#pendingBytes >= BLOB_SLICE_BYTES || this.#pending.size >= HASHES_AT_ONCE) {
      await this.flush();
    }
    return hash;
  }

  /** Adds data of any size as a blob for each slice, and gives their hashes in order. */
  async addStream(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<string[]> {
    const hashes: string[] = [];
    let rest = Buffer.alloc(0);
    for await (const chunk of chunks) {
      rest = Buffer.concat([rest, chunk]);
      for (; rest.length >= BLOB_SLICE_BYTES; rest = rest.subarray(BLOB_SLICE_BYTES)) {
        hashes.push(await this.add(rest.subarray(0, BLOB_SLICE_BYTES)));
      }
    }
    if (rest.length > 0) hashes.push(await this.add(rest));
    return hashes;
  }

  async flush(): Promise<void> {
    const pending = this.#pending;
    this.#pending = new Map();
    this.#pendingBytes = 0;
    const missing = await this.#blobs.missing([...pending.keys()]);
    if (missing.length === 0) return;
    const { deflateRawSync } = await loadZlib();
    const bodies = new Map<string, Uint8Array>();
    const pace = pacer();
    for (const hash of missing) {
      await pace();
      bodies.set(hash, deflateRawSync(pending.get(hash)!));
    }
    await this.#blobs.write(bodies);
  }
}

/** The content of each blob, in order. */
export async function* readBlobs(blobs: Blobs, hashes: string[]): AsyncGenerator<Buffer> {
  const { inflateRawSync } = await loadZlib();
  for (let next = 0; next < hashes.length;) {
    if (next > 0) await yieldToEventLoop();
    const bodies = await blobs.read(hashes.slice(next, next + HASHES_AT_ONCE));
    for (const body of bodies) yield inflateRawSync(body);
    next += bodies.length;
  }
}
