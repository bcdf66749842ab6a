// A function that has left the worker to wait is kept for a while if its history is long, so that
// it need not be fetched and replayed when the run comes back. Any other costs no memory.

import type { Replay } from "../code/replay.ts";

/** A shorter history comes with the lease. */
const MIN_CHARS = 8 * 1024;
const MAX_RUNS = 32;
/** The run that left last is kept whatever its size. */
const MAX_CHARS = 8 * 1024 * 1024;
const KEEP_MS = 60_000;

export interface HeldRun {
  replay: Replay;
  generation: number | undefined;
  /** The size of the history that it has been given. */
  chars: number;
}

export class ReplayCache {
  /** The run that left longest ago comes first. */
  readonly #runs = new Map<string, HeldRun & { timer: ReturnType<typeof setTimeout> }>();

  keep(runId: string, held: HeldRun): void {
    if (held.chars < MIN_CHARS) return;
    this.take(runId);
    let chars = held.chars;
    for (const other of this.#runs.values()) chars += other.chars;
    for (const oldestId of this.#runs.keys()) {
      if (this.#runs.size < MAX_RUNS && chars <= MAX_CHARS) break;
      chars -= this.take(oldestId)!.chars;
    }
    this.#runs.set(runId, { ...held, timer: setTimeout(() => this.take(runId), KEEP_MS) });
  }

  take(runId: string): HeldRun | undefined {
    const held = this.#runs.get(runId);
    clearTimeout(held?.timer);
    this.#runs.delete(runId);
    return held;
  }

  clear(): void {
    for (const runId of this.#runs.keys()) this.take(runId);
  }
}
