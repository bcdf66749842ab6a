import type { Core } from "../core.ts";

export interface Poll {
  /** Calls `wake` whenever there may be news. Returns the function that stops it. */
  listen(wake: () => void): () => void;
  waitMs: number;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

/**
 * Tries `look` now, and at once whenever it is woken, until it finds something. Gives up
 * when the time is over, the caller hangs up or the daemon stops.
 */
export async function longPoll<T>(
  { runtime: { engine }, maxPollMs }: Core,
  { listen, waitMs, signal }: Poll,
  look: () => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  if (waitMs <= 0 || signal.aborted) return await look();
  const { clock } = engine;
  const { promise: outcome, resolve, reject } = Promise.withResolvers<T | undefined>();
  let isLooking = false;
  let hasNews = false;
  let isOver = false;

  async function lookAgain(): Promise<void> {
    hasNews = true;
    if (isLooking || isOver) return;
    isLooking = true;
    let found: T | undefined;
    while (found === undefined && hasNews && !isOver) {
      hasNews = false;
      const looked = look();
      found = looked instanceof Promise ? await looked : looked;
    }
    isLooking = false;
    if ((isOver ||= found !== undefined)) resolve(found);
  }

  /** A look that is under way may be taking something, so its answer is awaited. */
  function end(): void {
    isOver = true;
    if (!isLooking) resolve(undefined);
  }

  const wake = () => void lookAgain().catch(reject);
  using held = new DisposableStack();
  held.defer(clock.alarm(clock.nowMs() + Math.min(waitMs, maxPollMs), end));
  held.defer(listen(wake));
  held.defer(engine.topics.listen("shutdown", end));
  signal.addEventListener("abort", end);
  held.defer(() => signal.removeEventListener("abort", end));
  wake();
  return await outcome;
}
