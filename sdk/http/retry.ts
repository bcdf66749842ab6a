import { ApiError, ConnectionError } from "../errors.ts";
import { pause } from "../timers.ts";

const FIRST_DELAY_MS = 100;
export const LONGEST_DELAY_MS = 2000;
const BUSY_STATUSES = [429, 502, 503, 504];

/** Delays that double, with jitter so that a fleet does not come back all at once. */
export class Backoff {
  #delayMs = FIRST_DELAY_MS;

  pause(signal?: AbortSignal, longestMs: number = LONGEST_DELAY_MS): Promise<void> {
    const delayMs = Math.min(this.#delayMs, longestMs);
    this.#delayMs = Math.min(this.#delayMs * 2, LONGEST_DELAY_MS);
    return pause(delayMs * (1 - Math.random() / 2), signal);
  }

  reset(): void {
    this.#delayMs = FIRST_DELAY_MS;
  }
}

/** Whether an ordinary call is worth another of its few tries. */
export function isHiccup(error: unknown): boolean {
  return error instanceof ConnectionError ||
    error instanceof ApiError && BUSY_STATUSES.includes(error.status);
}

/** Whether the fault is the daemon's or the network's, so that waiting long enough may cure it. */
export function isOutage(error: unknown): boolean {
  return isHiccup(error) || error instanceof ApiError && error.status >= 500;
}

export interface RetryPolicy {
  shouldRetry(error: unknown, triesMade: number): boolean;
  signal?: AbortSignal;
  longestDelayMs?: number;
}

export async function retrying<Result>(
  attempt: () => Promise<Result>,
  { shouldRetry, signal, longestDelayMs }: RetryPolicy,
): Promise<Result> {
  const backoff = new Backoff();
  for (let triesMade = 1;; triesMade++) {
    try {
      return await attempt();
    } catch (error) {
      if (!shouldRetry(error, triesMade)) throw error;
    }
    await backoff.pause(signal, longestDelayMs);
  }
}
