import { KiB, MiB } from "../limits.ts";

const PIECE_CHARS = 64 * KiB;
const MAX_BYTES_PER_CHAR = 3;
/** Room beyond what must be kept, so that the kept bytes are moved only now and then. */
const SLACK_BYTES = 4 * MiB;
const EMPTY = new Uint8Array(0);

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function toBytes(text: string): Uint8Array {
  return encoder.encode(text);
}

export function toText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

function holdsAt(bytes: Uint8Array, needle: Uint8Array, at: number): boolean {
  for (let i = 0; i < needle.length; i++) if (bytes[at + i] !== needle[i]) return false;
  return true;
}

export function findBytes(bytes: Uint8Array, needle: Uint8Array, from: number): number {
  // `indexOf` is slower here: on an output full of `<` it is a call for every byte.
  const first = needle[0];
  for (let at = from; at < bytes.length; at++) {
    if (bytes[at] === first && holdsAt(bytes, needle, at)) return at;
  }
  return -1;
}

/**
 * The part of a stream that is still needed, as UTF-8. Positions count from the stream's start.
 * Held strings would age into the old heap and pile up there; this reuses one buffer.
 */
export class ByteWindow {
  readonly #capacityBytes: number;
  #buffer = EMPTY;
  /** The filled part of the buffer. */
  #filled = EMPTY;
  /** The position of the buffer's first byte. */
  #base = 0;
  #neededFrom = 0;
  #halfCharacter = "";

  /** The caller must need no more than about `keptBytes` at a time. */
  constructor(keptBytes: number) {
    this.#capacityBytes = keptBytes + SLACK_BYTES;
  }

  get end(): number {
    return this.#base + this.#filled.length;
  }

  /** Adds `text` in pieces. After each, `consume` answers with the first position it still needs. */
  feed(text: string, consume: () => number): void {
    for (let from = 0; from < text.length; from += PIECE_CHARS) {
      const piece = this.#halfCharacter + text.slice(from, from + PIECE_CHARS);
      const endsMidCharacter = (piece.charCodeAt(piece.length - 1) & 0xfc00) === 0xd800;
      this.#halfCharacter = endsMidCharacter ? piece.slice(-1) : "";
      this.#append(endsMidCharacter ? piece.slice(0, -1) : piece);
      this.#neededFrom = consume();
    }
  }

  byteAt(position: number): number | undefined {
    return this.#filled[position - this.#base];
  }

  holds(needle: Uint8Array, position: number): boolean {
    return holdsAt(this.#filled, needle, position - this.#base);
  }

  find(needle: Uint8Array, from: number): number | undefined {
    const at = findBytes(this.#filled, needle, from - this.#base);
    return at < 0 ? undefined : at + this.#base;
  }

  /** Valid until the next piece is added. */
  view(from: number, to: number): Uint8Array {
    return this.#filled.subarray(from - this.#base, to - this.#base);
  }

  #append(piece: string): void {
    const roomBytes = piece.length * MAX_BYTES_PER_CHAR;
    const kept = this.view(this.#neededFrom, this.end);
    let filledBytes = this.#filled.length;
    if (filledBytes + roomBytes > this.#buffer.length || filledBytes > 2 * kept.length) {
      if (kept.length + roomBytes > this.#buffer.length) this.#grow(kept.length + roomBytes);
      this.#buffer.set(kept);
      this.#base = this.#neededFrom;
      filledBytes = kept.length;
    }
    filledBytes += encoder.encodeInto(piece, this.#buffer.subarray(filledBytes)).written;
    this.#filled = this.#buffer.subarray(0, filledBytes);
  }

  #grow(neededBytes: number): void {
    // Untouched pages cost nothing, whereas doubling all the way would leave as much in garbage.
    this.#buffer = new Uint8Array(neededBytes > MiB ? this.#capacityBytes : 2 * neededBytes);
  }
}

/** Searches for one text from positions that only grow, and so reads no byte twice. */
export class ForwardSearch {
  readonly #window: ByteWindow;
  readonly #needle: Uint8Array;
  #found = -1;
  #absentBefore = 0;

  constructor(window: ByteWindow, needle: Uint8Array) {
    this.#window = window;
    this.#needle = needle;
  }

  /** No match that is still to be reported begins before this position. */
  get absentBefore(): number {
    return this.#absentBefore;
  }

  next(from: number): number | undefined {
    if (this.#found >= from) return this.#found;
    const start = Math.max(from, this.#absentBefore);
    const unsettled = this.#window.end - this.#needle.length + 1;
    const found = start < unsettled ? this.#window.find(this.#needle, start) : undefined;
    this.#found = found ?? -1;
    this.#absentBefore = found ?? Math.max(start, unsettled);
    return found;
  }
}
