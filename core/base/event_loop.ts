import { RaylineError } from "./errors.ts";

/**
 * Lets requests and commits go first, between two slices of long work. It must be a timer: in a
 * chain of `setImmediate` calls, Deno hardly ever polls the network.
 */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 0));
}

const SLICE_MS = 5;

/**
 * For long work whose steps vary in cost. Await the result between steps: it yields whenever a
 * slice of time is used up, and throws once `signal` says that nobody waits for the work.
 */
export function pacer(signal?: AbortSignal): () => Promise<void> {
  let resumedMs = performance.now();
  return async () => {
    if (performance.now() - resumedMs < SLICE_MS) return;
    await yieldToEventLoop();
    if (signal?.aborted) {
      throw new RaylineError({ code: "bad_request", message: "The caller has hung up" });
    }
    resumedMs = performance.now();
  };
}
