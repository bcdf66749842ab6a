import { setImmediate } from "node:timers";

/** Lets requests and commits go first, between two slices of long work. */
export function breathe(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
