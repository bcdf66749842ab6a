import type { Topic } from "../core/engine/topics.ts";
import type { Call } from "./route.ts";

/**
 * Tries `look` now and after each commit on `topic`, until it finds something. Gives up when the
 * time is over, the caller hangs up or the daemon stops.
 */
export async function longPoll<T>(
  { daemon, request }: Pick<Call, "daemon" | "request">,
  topic: Topic,
  waitMs: number,
  look: () => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  if (waitMs === 0) return await look();
  const { clock, topics } = daemon.runtime.engine;
  let isOver = false;
  let changed = Promise.withResolvers<void>();
  const end = () => (isOver = true, changed.resolve());
  using held = new DisposableStack();
  // The answer must come before a proxy or the client gives up on the request.
  held.defer(
    clock.alarm(clock.nowMs() + Math.min(waitMs, daemon.patience.requestTimeoutMs * 0.8), end),
  );
  held.defer(topics.listen(topic, () => changed.resolve()));
  held.defer(topics.listen("shutdown", end));
  request.signal.addEventListener("abort", end);
  while (!isOver) {
    const found = await look();
    if (found !== undefined) return found;
    await changed.promise;
    changed = Promise.withResolvers();
  }
  return undefined;
}
