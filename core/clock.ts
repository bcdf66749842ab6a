/** The one source of time, so that tests set it and never sleep. */
export interface Clock {
  nowMs(): number;
  /** Calls `wake` once, no sooner than `atMs`. Returns the function that calls it off. */
  alarm(atMs: number, wake: () => void): () => void;
}

// setTimeout overflows past 24 days, and does not count the time that a laptop is asleep.
const LONGEST_NAP_MS = 60_000;

export const systemClock: Clock = {
  nowMs: () => Date.now(),
  alarm(atMs, wake) {
    const nap = () => setTimeout(check, Math.max(0, Math.min(atMs - Date.now(), LONGEST_NAP_MS)));
    const check = () => {
      if (Date.now() >= atMs) wake();
      else handle = nap();
    };
    let handle = nap();
    return () => clearTimeout(handle);
  },
};

export function sleep(clock: Clock, durationMs: number): Promise<void> {
  return new Promise((resolve) => clock.alarm(clock.nowMs() + durationMs, resolve));
}

export function rfc3339(atMs: number): string;
export function rfc3339(atMs: number | undefined): string | undefined;
export function rfc3339(atMs: number | undefined): string | undefined {
  return atMs === undefined ? undefined : new Date(atMs).toISOString();
}
