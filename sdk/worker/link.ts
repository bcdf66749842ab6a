import { messageOf } from "../errors.ts";
import { Backoff, isOutage, LONGEST_DELAY_MS } from "../http/retry.ts";
import type { Desk } from "./desk.ts";

interface LinkListener {
  onUp(): void;
  onHeartbeatDue(): void;
  /** The daemon will not have this worker, and waiting will not change that. */
  onRefused(error: unknown): void;
  report(error: Error): void;
}

/**
 * Whether the daemon is there. While it is not, the only request is registration, with backoff: a
 * daemon that comes back may have another store, or want another time between heartbeats.
 */
export class Link {
  isUp = false;
  /** Short enough to reach a restarted daemon before it gives the leases away. */
  retryMs: number = LONGEST_DELAY_MS;
  readonly #desk: Desk;
  readonly #listener: LinkListener;
  readonly #backoff = new Backoff();
  readonly #closed = new AbortController();
  #heartbeatMs = 0;
  #heartbeats: ReturnType<typeof setInterval> | undefined;
  #hasReportedOutage = false;

  constructor(desk: Desk, listener: LinkListener) {
    this.#desk = desk;
    this.#listener = listener;
  }

  async open(): Promise<void> {
    const { signal } = this.#closed;
    try {
      const heartbeatMs = await this.#desk.register(signal);
      if (signal.aborted) return;
      this.#beatEvery(heartbeatMs);
      this.isUp = true;
      this.#listener.onUp();
    } catch (error) {
      this.#recoverFrom(error);
    }
  }

  claimWorked(): void {
    this.#backoff.reset();
    this.#hasReportedOutage = false;
  }

  claimFailed(error: unknown): void {
    if (!this.isUp) return;
    this.isUp = false;
    this.#recoverFrom(error);
  }

  close(): void {
    this.isUp = false;
    this.#closed.abort();
    clearInterval(this.#heartbeats);
  }

  #recoverFrom(error: unknown): void {
    const { signal } = this.#closed;
    if (signal.aborted) return;
    if (!isOutage(error)) return this.#listener.onRefused(error);
    if (!this.#hasReportedOutage) {
      this.#hasReportedOutage = true;
      this.#listener.report(
        new Error(`Waiting for the daemon: ${messageOf(error)}`, { cause: error }),
      );
    }
    this.#backoff.pause(signal, this.retryMs).then(() => this.open(), () => {});
  }

  /** One timer serves every lease, so a short step costs none. */
  #beatEvery(heartbeatMs: number): void {
    if (heartbeatMs === this.#heartbeatMs) return;
    this.#heartbeatMs = heartbeatMs;
    this.retryMs = Math.min(heartbeatMs, LONGEST_DELAY_MS);
    clearInterval(this.#heartbeats);
    this.#heartbeats = setInterval(() => this.#listener.onHeartbeatDue(), heartbeatMs);
  }
}
