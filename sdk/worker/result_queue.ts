import type { Result } from "./result.ts";

/** At most 12 MiB as UTF-8. A single result may be larger. */
const MAX_BATCH_CHARS = 4 * 1024 * 1024;

/** The results that wait for a request, oldest first. */
export class ResultQueue {
  readonly #results: Result[] = [];

  get isEmpty(): boolean {
    return this.#results.length === 0;
  }

  add(result: Result): void {
    this.#results.push(result);
  }

  /** Takes out as many as one request may carry. */
  takeBatch(most: number): Result[] {
    let count = 0;
    let chars = 0;
    for (const { json, mustSendAlone } of this.#results) {
      chars += mustSendAlone ? Infinity : json.length;
      if (chars > MAX_BATCH_CHARS || count === most) break;
      count++;
    }
    return this.#results.splice(0, Math.max(1, count));
  }
}
