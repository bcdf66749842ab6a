// The values that were masked in a trace, so that they are masked wherever else it holds them.
//
// A trace lasts for weeks and across restarts, so they are stored with it: as checksums, never as
// text. A rolling hash finds them all in one pass over a text.

import { MASK } from "./secret_patterns.ts";

/** Identifies a secret. `start` is a 16-bit hash of its first characters, `checksum` 32 bits of all. */
export type Fingerprint = [start: number, length: number, checksum: number];

/** A shorter value would match ordinary text. It is also the length of a secret's `start`. */
const MIN_CHARS = 6;
const MAX_CHARS = 2048;
/** Over this, the earliest (from the run's input) and the latest are kept, half and half. */
const MAX_STORED = 1000;
/** Bounds the work at each place in a text. */
const MAX_LENGTHS_PER_START = 32;

const BASE = 0x01000193;

const POWERS = new Int32Array(MAX_CHARS + 1).fill(1);
for (let n = 1; n <= MAX_CHARS; n++) POWERS[n] = Math.imul(POWERS[n - 1]!, BASE);

export class KnownSecrets {
  readonly #all: Fingerprint[] = [];
  /** Checksums by start, then by length. */
  readonly #index = new Map<number, Map<number, Set<number>>>();

  constructor(stored: Fingerprint[] = []) {
    this.addAll(stored);
  }

  addAll(fingerprints: Fingerprint[]): void {
    for (const fingerprint of fingerprints) this.#add(fingerprint);
  }

  get count(): number {
    return this.#all.length;
  }

  /** Those that were learnt after the first `count`. */
  since(count: number): KnownSecrets {
    return new KnownSecrets(this.#all.slice(count));
  }

  toStored(): Fingerprint[] {
    return this.#all.toSpliced(MAX_STORED / 2, Math.max(0, this.count - MAX_STORED));
  }

  /** Learns it as it is, and as it would be written in JSON text and in a URL. */
  learn(secret: string): void {
    if (secret.length < MIN_CHARS || secret.length > MAX_CHARS || secret.includes("[redacted")) {
      return;
    }
    const escaped = JSON.stringify(secret).slice(1, -1);
    for (const form of new Set([secret, escaped, encodeURIComponent(secret.toWellFormed())])) {
      if (form.length > MAX_CHARS || form.trim().length < MIN_CHARS) continue;
      const hashes = prefixHashes(form);
      this.#add([startAt(hashes, 0), form.length, hashAt(hashes, 0, form.length)]);
    }
  }

  mask(text: string): string {
    if (this.count === 0 || text.length < MIN_CHARS) return text;
    const hashes = prefixHashes(text);
    let shown = "";
    let maskedUntil = 0;
    for (let at = 0; at + MIN_CHARS <= text.length; at++) {
      const lengths = this.#index.get(startAt(hashes, at));
      if (!lengths) continue;
      for (const [length, checksums] of lengths) {
        if (at + length > text.length || !checksums.has(hashAt(hashes, at, length))) continue;
        // Secrets that overlap share one mask.
        if (at >= maskedUntil) shown += text.slice(maskedUntil, at) + MASK;
        maskedUntil = Math.max(maskedUntil, at + length);
      }
    }
    return shown + text.slice(maskedUntil);
  }

  #add(fingerprint: Fingerprint): void {
    const [start, length, checksum] = fingerprint;
    const lengths = this.#index.get(start) ?? new Map<number, Set<number>>();
    if (!lengths.has(length) && lengths.size === MAX_LENGTHS_PER_START) return;
    const checksums = lengths.get(length) ?? new Set();
    if (checksums.has(checksum)) return;
    this.#index.set(start, lengths.set(length, checksums.add(checksum)));
    this.#all.push(fingerprint);
  }
}

// Stored fingerprints were made by these three functions, so their results must never change.

function prefixHashes(text: string): Int32Array {
  const hashes = new Int32Array(text.length + 1);
  for (let at = 0; at < text.length; at++) {
    hashes[at + 1] = Math.imul(hashes[at]! + text.charCodeAt(at), BASE);
  }
  return hashes;
}

function hashAt(hashes: Int32Array, at: number, length: number): number {
  return (hashes[at + length]! - Math.imul(hashes[at]!, POWERS[length]!)) | 0;
}

function startAt(hashes: Int32Array, at: number): number {
  return hashAt(hashes, at, MIN_CHARS) >>> 16;
}
