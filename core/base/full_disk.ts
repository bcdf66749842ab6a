import { type Clock, sleep } from "./clock.ts";
import { explain, RaylineError } from "./errors.ts";

const RETRY_MS = 1000;

/** Whether `error`, or what caused it, is a write that found no room. */
export function isDiskFull(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  // Deno gives no code for a quota, whose number differs between systems.
  return /^(No space left on device|Dis[ck] quota exceeded|ENOSPC|EDQUOT)/i.test(error.message) ||
    isDiskFull(error.cause);
}

/** Does `write`, again and again while the disk is full. So it must be safe to repeat. */
export type RetryWrite = <T>(write: () => T | Promise<T>) => Promise<T>;

/** For a caller that would rather fail than wait. */
export const writeOnce: RetryWrite = async (write) => await write();

/** `report` is told as a wait begins. Once `signal` aborts, the disk's error is thrown. */
export function retryWhileDiskIsFull(
  clock: Clock,
  signal: AbortSignal,
  report: (error: unknown) => void,
): RetryWrite {
  return async (write) => {
    for (let tries = 0;; tries++) {
      try {
        return await write();
      } catch (error) {
        if (!isDiskFull(error) || signal.aborted) throw error;
        if (tries === 0) report(diskIsFull(error));
        await sleep(clock, RETRY_MS);
      }
    }
  };
}

function diskIsFull(error: unknown): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `A step is waiting because the disk is full: ${explain(error)}`,
    hint: "Free some space, and it goes on",
  });
}
