import { KiB } from "../base/limits.ts";

const TAIL_CHARS = 64 * KiB;

export interface LiveText {
  runId: string;
  attemptId: number;
  agentId: string;
  text: string;
}

/** `endChars` counts all that the step has printed, so that a reader can join pieces that overlap. */
export type Tail = { text: string; endChars: number };

/** What running steps have printed lately. It goes when the step ends. */
export class LiveOutput {
  readonly listeners = new Set<(live: LiveText & Tail) => void>();
  readonly #tails = new Map<number, Tail>();

  add(live: LiveText): void {
    const before = this.#tails.get(live.attemptId) ?? { text: "", endChars: 0 };
    const joined = before.text + live.text;
    const text = joined.length > 2 * TAIL_CHARS ? joined.slice(-TAIL_CHARS) : joined;
    const endChars = before.endChars + live.text.length;
    this.#tails.set(live.attemptId, { text, endChars });
    for (const listener of this.listeners) listener({ ...live, endChars });
  }

  tailOf(attemptId: number): Tail | undefined {
    const tail = this.#tails.get(attemptId);
    return tail && { ...tail, text: tail.text.slice(-TAIL_CHARS) };
  }

  forget(attemptId: number): void {
    this.#tails.delete(attemptId);
  }
}
