// The periods in which this process could not take workers' requests. A lease's deadline is extended
// for them when it falls due. They are kept in memory, since the store may be unwritable meanwhile.

/** Far more than one lease lives through. */
const MAX_REMEMBERED = 1000;

interface Outage {
  fromMs: number;
  toMs: number;
  /** How long the workers may have been suspended too. */
  lostMs: number;
  /** By when a worker that was turned away has tried again. */
  caughtUpMs: number;
}

export class Outages {
  readonly #leaseTtlMs: number;
  /** Oldest first. */
  readonly #outages: Outage[] = [];

  /** All the time before `startedMs` counts as an outage, since the daemon was not running. */
  constructor(startedMs: number, leaseTtlMs: number) {
    this.#leaseTtlMs = leaseTtlMs;
    this.noteRefusal(-Infinity, startedMs);
  }

  /** The store refused a command that came at `fromMs`. The workers kept running meanwhile. */
  noteRefusal(fromMs: number, toMs: number): void {
    const caughtUpMs = toMs + this.#leaseTtlMs;
    const last = this.#outages.at(-1);
    const goesOn = last && last.fromMs <= fromMs && fromMs <= last.caughtUpMs;
    if (goesOn && last.lostMs === 0) Object.assign(last, { toMs, caughtUpMs });
    else this.#add({ fromMs, toMs, lostMs: 0, caughtUpMs });
  }

  /** On a laptop, the workers slept as long as we did. */
  noteSuspension(durationMs: number, toMs: number): void {
    const caughtUpMs = toMs + Math.min(durationMs, this.#leaseTtlMs);
    this.#add({ fromMs: toMs - durationMs, toMs, lostMs: durationMs, caughtUpMs });
  }

  /** When a time limit that began at `sinceMs`, and was to end at `dueMs`, really ends. */
  extend(sinceMs: number, dueMs: number): number {
    for (const { fromMs, toMs, lostMs, caughtUpMs } of this.#outages) {
      if (toMs > sinceMs && fromMs < dueMs) dueMs = Math.max(dueMs + lostMs, caughtUpMs);
    }
    return dueMs;
  }

  #add(outage: Outage): void {
    if (this.#outages.push(outage) > MAX_REMEMBERED) this.#outages.shift();
  }
}
