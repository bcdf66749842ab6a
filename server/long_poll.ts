import type { Topic } from "../core/engine/topics.ts";
import type { Daemon } from "./daemon.ts";

export interface Poll {
  topics: Topic[];
  waitMs: number;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

/**
 * Tries `look` now and after each commit on a topic, until it finds something. Gives up when the
 * time is over, the caller hangs up or the daemon stops.
 */
export async function longPoll<T>(
  { runtime: { engine }, patience }: Daemon,
  { topics, waitMs, signal }: Poll,
  look: () => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  if (waitMs <= 0 || signal.aborted) return await look();
  const { clock } = engine;
  let isOver = false;
  let changed = Promise.withResolvers<void>();
  const wake = () => changed.resolve();
  const end = () => (isOver = true, wake());
  using held = new DisposableStack();
  // The answer must come before a proxy or the client gives up on the request.
  held.defer(clock.alarm(clock.nowMs() + Math.min(waitMs, patience.requestTimeoutMs * 0.8), end));
  for (const topic of topics) held.defer(engine.topics.listen(topic, wake));
  held.defer(engine.topics.listen("shutdown", end));
  signal.addEventListener("abort", end);
  held.defer(() => signal.removeEventListener("abort", end));
  while (!isOver) {
    const found = await look();
    if (found !== undefined) return found;
    await changed.promise;
    changed = Promise.withResolvers();
  }
  return undefined;
}
