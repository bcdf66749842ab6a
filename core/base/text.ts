import { Buffer } from "node:buffer";
import { editDistance } from "./edit_distance.ts";
import { KiB } from "./limits.ts";

const TAIL_BYTES = 64 * KiB;
const REASON_BYTES = 4 * KiB;

/** The end of a stream of text, however long it grows. */
export class Excerpt {
  // No character is shorter than a byte, so as many characters are always enough.
  #tail = "";
  #totalBytes = 0;

  add(text: string): void {
    this.#tail = text.length >= TAIL_BYTES ? text : this.#tail + text;
    if (this.#tail.length > 2 * TAIL_BYTES) this.#tail = this.#tail.slice(-TAIL_BYTES);
    this.#totalBytes += Buffer.byteLength(text);
  }

  get tail(): string {
    return this.truncated ? lastBytes(this.#tail, TAIL_BYTES) : this.#tail;
  }

  /** Whether `tail` lacks the beginning. */
  get truncated(): boolean {
    return this.#totalBytes > TAIL_BYTES;
  }
}

/** What an error quotes of a failed process. Warnings come first and the reason last. */
export function failureReason(stderr: string, stdout: string, maxBytes = REASON_BYTES): string {
  const text = stderr.trim() || stdout.trim();
  if (Buffer.byteLength(text) <= maxBytes) return text;
  return `…${lastBytes(text, maxBytes)}`;
}

function lastBytes(text: string, count: number): string {
  return Buffer.from(text).subarray(-count).toString().replace(/^\uFFFD{1,3}/, "");
}

/** A word that a shell reads back as exactly `text`. */
export function shellWord(text: string): string {
  return /^[\w./=:,@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

const MAX_COMPARED_CHARS = 64;

/** The known name that `typed` is most likely a typo of, if any is close. */
export function nearestName(typed: string, known: Iterable<string>): string | undefined {
  if (typed.length > MAX_COMPARED_CHARS) return undefined;
  let nearest: string | undefined;
  let tooManyEdits = Math.ceil(typed.length / 3) + 1;
  for (const name of known) {
    if (Math.abs(name.length - typed.length) >= tooManyEdits) continue;
    const edits = editDistance(typed.toLowerCase(), name.toLowerCase());
    if (edits < tooManyEdits && edits < typed.length) [nearest, tooManyEdits] = [name, edits];
  }
  return nearest;
}

/** The nearest name as a hint, if there is one. */
export function didYouMean(typed: string, known: Iterable<string>): string | undefined {
  const nearest = nearestName(typed, known);
  return nearest === undefined || nearest === typed ? undefined : `Did you mean ${nearest}?`;
}
