// One step's progress on its way to the daemon: in order, and in batches.

import type { ProgressBatch } from "../../../protocol/requests/workers.ts";
import type { Clock } from "../../base/clock.ts";
import { MiB } from "../../base/limits.ts";
import type { Progress } from "../work_source.ts";

/** A short step's progress goes with its result, and costs no call of its own. */
const DELAY_MS = 25;
const BATCH_CHARS = MiB;
/** With more unsent, as in an outage, the step is made to wait. */
const MAX_UNSENT_CHARS = 16 * MiB;

export class ProgressQueue {
  readonly #clock: Clock;
  readonly #send: (batch: ProgressBatch) => Promise<unknown>;
  /** The batch that still takes events. */
  #open?: ProgressBatch & { chars: number; cancel(): void };
  #sent: Promise<void> = Promise.resolve();
  #count = 0;
  #unsentChars = 0;

  /** `send` never rejects. */
  constructor(clock: Clock, send: (batch: ProgressBatch) => Promise<unknown>) {
    this.#clock = clock;
    this.#send = send;
  }

  add(events: Progress[]): Promise<void> | undefined {
    const open = this.#open ??= {
      count: ++this.#count,
      events: [],
      chars: 0,
      cancel: this.#clock.alarm(this.#clock.nowMs() + DELAY_MS, () => this.#flush()),
    };
    for (const event of events) open.events.push(event);
    open.chars += JSON.stringify(events).length;
    if (open.chars >= BATCH_CHARS) this.#flush();
    return this.#unsentChars > MAX_UNSENT_CHARS ? this.#sent : undefined;
  }

  /** Gives the last batch, once all before it have arrived. */
  async close(): Promise<ProgressBatch | undefined> {
    const last = this.#take();
    await this.#sent;
    return last;
  }

  #flush(): void {
    const { chars } = this.#open!;
    const batch = this.#take()!;
    this.#unsentChars += chars;
    this.#sent = this.#sent.then(async () => {
      await this.#send(batch);
      this.#unsentChars -= chars;
    });
  }

  #take(): ProgressBatch | undefined {
    const open = this.#open;
    this.#open = undefined;
    open?.cancel();
    return open && { count: open.count, events: open.events };
  }
}
