import type { Core } from "../core.ts";

export interface Poll {
  /** Calls `wake` whenever something may have changed. Returns the function that stops it. */
  listen(wake: () => void): () => void;
  waitMs: number;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

/**
 * Tries `check` now, and at once whenever it is woken, until it finds something. Gives up
 * when the time is over, the caller hangs up or the daemon stops.
 */
export async function longPoll<T>(
  { runtime: { engine }, maxPollMs }: Core,
  { listen, waitMs, signal }: Poll,
  check: () => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  if (waitMs <= 0 || signal.aborted) return await check();
  const { clock } = engine;
  const { promise: outcome, resolve, reject } = Promise.withResolvers<T | undefined>();
  let isChecking = false;
  let wasWoken = false;
  let isOver = false;

  async function checkAgain(): Promise<void> {
    wasWoken = true;
    if (isChecking || isOver) return;
    isChecking = true;
    let found: T | undefined;
    while (found === undefined && wasWoken && !isOver) {
      wasWoken = false;
      const checked = check();
      found = checked instanceof Promise ? await checked : checked;
    }
    isChecking = false;
    if ((isOver ||= found !== undefined)) resolve(found);
  }

  /** A check in progress may be taking a lease, so its result is awaited and not dropped. */
  function end(): void {
    isOver = true;
    if (!isChecking) resolve(undefined);
  }

  const wake = () => void checkAgain().catch(reject);
  using held = new DisposableStack();
  held.defer(clock.alarm(clock.nowMs() + Math.min(waitMs, maxPollMs), end));
  held.defer(listen(wake));
  held.defer(engine.topics.listen("shutdown", end));
  signal.addEventListener("abort", end);
  held.defer(() => signal.removeEventListener("abort", end));
  wake();
  return await outcome;
}
