import { NOT_LEADING } from "../../protocol/endpoints.ts";
import { ApiError, ConnectionError } from "../errors.ts";
import { pause } from "../timers.ts";

const FIRST_DELAY_MS = 100;
export const MAX_DELAY_MS = 2000;
const BUSY_STATUSES = [429, 502, 503, 504];

/** Delays that double, with jitter so that a fleet does not come back all at once. */
export class Backoff {
  #delayMs = FIRST_DELAY_MS;

  pause(signal?: AbortSignal, maxMs: number = MAX_DELAY_MS): Promise<void> {
    const delayMs = Math.min(this.#delayMs, maxMs);
    this.#delayMs = Math.min(this.#delayMs * 2, MAX_DELAY_MS);
    return pause(delayMs * (1 - Math.random() / 2), signal);
  }

  reset(): void {
    this.#delayMs = FIRST_DELAY_MS;
  }
}

/** Whether a client's call should be retried: no reply came, or the daemon is busy. */
export function isRetryable(error: unknown): boolean {
  return error instanceof ConnectionError ||
    error instanceof ApiError && BUSY_STATUSES.includes(error.status);
}

/** Whether the request was turned away before it began, so that even a POST may be sent again. */
export function isFromStandby(error: unknown): boolean {
  return error instanceof ApiError && Object(error.body).reason === NOT_LEADING;
}

/** Whether the daemon or the network is at fault, so that a later retry may succeed. */
export function isOutage(error: unknown): boolean {
  return isRetryable(error) || error instanceof ApiError && error.status >= 500;
}

export interface RetryPolicy {
  shouldRetry(error: unknown, triesMade: number): boolean;
  signal?: AbortSignal;
  maxDelayMs?: number;
}

export async function retrying<Result>(
  attempt: () => Promise<Result>,
  { shouldRetry, signal, maxDelayMs }: RetryPolicy,
): Promise<Result> {
  const backoff = new Backoff();
  for (let triesMade = 1;; triesMade++) {
    try {
      return await attempt();
    } catch (error) {
      if (!shouldRetry(error, triesMade)) throw error;
    }
    await backoff.pause(signal, maxDelayMs);
  }
}
