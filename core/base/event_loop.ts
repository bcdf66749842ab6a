// Keeps long work from blocking the event loop.

import { createContext, Script } from "node:vm";
import { RaylineError } from "./errors.ts";
import { MiB } from "./limits.ts";

/**
 * Lets requests and commits go first, between two slices of long work. It must be a timer: in a
 * chain of `setImmediate` calls, Deno hardly ever polls the network.
 */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 0));
}

/**
 * One pass over a large value takes tens of milliseconds. Await this between two passes. It waits a
 * millisecond for each MiB: such a value sets off the garbage collector, whose tasks keep the event
 * loop awake, and Deno polls the network only once that can sleep.
 */
export async function yieldIfLarge(bytes: number): Promise<void> {
  if (bytes > MiB) await new Promise((resolve) => setTimeout(resolve, bytes / MiB));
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

/** How long users' regexes and schemas may keep the event loop. */
export const TIME_LIMIT_MS = 500;

let guard: { context: { work?: () => unknown }; script: Script } | undefined;

/** Gives the result of `work`, or `undefined` if that was cut off. It must change nothing. */
export function withinTimeLimit<T>(work: () => T): { value: T } | undefined {
  guard ??= { context: createContext({}), script: new Script("work()") };
  guard.context.work = work;
  try {
    return { value: guard.script.runInContext(guard.context, { timeout: TIME_LIMIT_MS }) };
  } catch (error) {
    if ((error as { code?: string }).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    guard.context.work = undefined;
  }
}
