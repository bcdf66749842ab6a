import { messageOf } from "../errors.ts";
import { Backoff, isOutage, MAX_DELAY_MS } from "../http/retry.ts";
import type { WorkerApi } from "./worker_api.ts";

interface RegistrationListener {
  onUp(): void;
  onHeartbeatDue(): void;
  /** The daemon has refused this worker, and a retry would not help. */
  onRefused(error: unknown): void;
  report(error: Error): void;
}

/**
 * Keeps the worker registered. During an outage it sends nothing but registrations, with backoff: a
 * daemon that comes back may have another store, or want another time between heartbeats.
 */
export class Registration {
  isUp = false;
  /** Short enough to reach a restarted daemon before it gives the leases away. */
  retryMs: number = MAX_DELAY_MS;
  readonly #api: WorkerApi;
  readonly #listener: RegistrationListener;
  readonly #backoff = new Backoff();
  readonly #closed = new AbortController();
  #heartbeatMs = 0;
  #heartbeats: ReturnType<typeof setInterval> | undefined;
  #hasReportedOutage = false;

  constructor(api: WorkerApi, listener: RegistrationListener) {
    this.#api = api;
    this.#listener = listener;
  }

  async open(): Promise<void> {
    const { signal } = this.#closed;
    try {
      const heartbeatMs = await this.#api.register(signal);
      if (signal.aborted) return;
      this.#setHeartbeat(heartbeatMs);
      this.isUp = true;
      this.#listener.onUp();
    } catch (error) {
      this.#recoverFrom(error);
    }
  }

  claimSucceeded(): void {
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
  #setHeartbeat(heartbeatMs: number): void {
    if (heartbeatMs === this.#heartbeatMs) return;
    this.#heartbeatMs = heartbeatMs;
    this.retryMs = Math.min(heartbeatMs, MAX_DELAY_MS);
    clearInterval(this.#heartbeats);
    this.#heartbeats = setInterval(() => this.#listener.onHeartbeatDue(), heartbeatMs);
  }
}
