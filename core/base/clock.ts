/** The one source of time, so that tests set it and never sleep. */
export interface Clock {
  nowMs(): number;
  /** Calls `wake` once, no sooner than `atMs`. Returns the function that cancels it. */
  alarm(atMs: number, wake: () => void): () => void;
  /**
   * Reports each stretch in which this process did not run, as after Ctrl-Z or a laptop's sleep,
   * before `nowMs` gives any later time. Listening keeps a timer ticking, so listen only while a
   * step is being timed. Returns the function that stops it. A clock that is set by hand lacks it.
   */
  onSuspension?(listener: (durationMs: number) => void): () => void;
  /** Reports, within a minute while any alarm is set, that the clock was put back. */
  onSetBack?(listener: () => void): () => void;
}

// setTimeout overflows past 24 days, and does not count the time that a laptop is asleep.
const MAX_TIMEOUT_MS = 60_000;

// No system tells a process that it was suspended. It shows as a gap between two ticks.
const TICK_MS = 200;
const SHORTEST_SUSPENSION_MS = 500;
const SHORTEST_SET_BACK_MS = 1000;

const suspensionListeners = new Set<(durationMs: number) => void>();
const setBackListeners = new Set<() => void>();
let ticker: ReturnType<typeof setInterval> | undefined;
let lastReadMs = 0;

function readTime(): number {
  const nowMs = Date.now();
  const gapMs = nowMs - lastReadMs;
  lastReadMs = nowMs;
  if (gapMs >= SHORTEST_SUSPENSION_MS) suspensionListeners.forEach((listener) => listener(gapMs));
  if (gapMs <= -SHORTEST_SET_BACK_MS) {
    setBackListeners.forEach((listener) => queueMicrotask(listener));
  }
  return nowMs;
}

export const systemClock: Required<Clock> = {
  nowMs: readTime,
  onSuspension(listener) {
    readTime();
    suspensionListeners.add(listener);
    ticker ??= setInterval(readTime, TICK_MS);
    return () => {
      suspensionListeners.delete(listener);
      if (suspensionListeners.size > 0) return;
      clearInterval(ticker);
      ticker = undefined;
    };
  },
  onSetBack(listener) {
    setBackListeners.add(listener);
    return () => void setBackListeners.delete(listener);
  },
  alarm(atMs, wake) {
    const setNextTimeout = () =>
      setTimeout(check, Math.max(0, Math.min(atMs - Date.now(), MAX_TIMEOUT_MS)));
    const check = () => {
      if (readTime() >= atMs) wake();
      else handle = setNextTimeout();
    };
    let handle = setNextTimeout();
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
