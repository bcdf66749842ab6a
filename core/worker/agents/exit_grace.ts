import type { Clock } from "../../base/clock.ts";

/** How long a CLI that has nothing left to do is given to exit. */
export const EXIT_GRACE_MS = 3000;

/** A deadline that further chatter does not put off, and that never falls while some is read. */
export class ExitGrace {
  readonly #clock: Clock;
  readonly #expiry = new AbortController();
  readonly expired: AbortSignal = this.#expiry.signal;
  #deadlineMs: number | undefined;
  #cancelAlarm: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  run(): void {
    this.suspend();
    this.#deadlineMs ??= this.#clock.nowMs() + EXIT_GRACE_MS;
    this.#cancelAlarm = this.#clock.alarm(this.#deadlineMs, () => this.#expiry.abort());
  }

  suspend(): void {
    this.#cancelAlarm?.();
  }

  reset(): void {
    this.suspend();
    this.#deadlineMs = undefined;
  }
}
