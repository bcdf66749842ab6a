/**
 * Lets requests and commits go first, between two slices of long work. It must be a timer: in a
 * chain of `setImmediate` calls, Deno hardly ever polls the network.
 */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 0));
}
