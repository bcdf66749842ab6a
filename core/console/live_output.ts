import { KiB } from "../limits.ts";

const TAIL_CHARS = 64 * KiB;

export interface LiveText {
  runId: string;
  attemptId: number;
  agentId: string;
  text: string;
}

/** What running steps have printed lately. It is never stored, and goes when the step ends. */
export class LiveOutput {
  readonly listeners = new Set<(live: LiveText) => void>();
  readonly #tails = new Map<number, string>();

  add(live: LiveText): void {
    const tail = (this.#tails.get(live.attemptId) ?? "") + live.text;
    this.#tails.set(live.attemptId, tail.length > 2 * TAIL_CHARS ? tail.slice(-TAIL_CHARS) : tail);
    for (const listener of this.listeners) listener(live);
  }

  tailOf(attemptId: number): string | undefined {
    return this.#tails.get(attemptId)?.slice(-TAIL_CHARS);
  }

  forget(attemptId: number): void {
    this.#tails.delete(attemptId);
  }
}
