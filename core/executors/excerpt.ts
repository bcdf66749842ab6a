import { Buffer } from "node:buffer";
import { KiB } from "../limits.ts";

const HEAD_BYTES = 4 * KiB;
const TAIL_BYTES = 64 * KiB;

/** The two ends of a stream of text, however long it grows. */
export class Excerpt {
  // No character is shorter than a byte, so as many characters are always enough.
  #head = "";
  #tail = "";
  #totalBytes = 0;

  add(text: string): void {
    if (this.#head.length < HEAD_BYTES) this.#head += text.slice(0, HEAD_BYTES);
    this.#tail = text.length >= TAIL_BYTES ? text : this.#tail + text;
    if (this.#tail.length > 2 * TAIL_BYTES) this.#tail = this.#tail.slice(-TAIL_BYTES);
    this.#totalBytes += Buffer.byteLength(text);
  }

  get head(): string {
    if (this.#totalBytes <= HEAD_BYTES) return this.#head;
    return Buffer.from(this.#head).toString("utf8", 0, HEAD_BYTES).replace(/\uFFFD$/, "");
  }

  get tail(): string {
    if (!this.truncated) return this.#tail;
    return Buffer.from(this.#tail).subarray(-TAIL_BYTES).toString().replace(/^\uFFFD{1,3}/, "");
  }

  /** Whether `tail` lacks the beginning. */
  get truncated(): boolean {
    return this.#totalBytes > TAIL_BYTES;
  }
}
