/** Past this, `setTimeout` fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/**
 * `setTimeout` for a delay of any length. Returns a function that cancels it. It waits in ticks
 * and counts each as `tickMs` however late it fires, so a suspension uses up one tick at most.
 */
export function after(
  delayMs: number,
  callback: () => void,
  tickMs: number = MAX_TIMEOUT_MS,
): () => void {
  let timer: ReturnType<typeof setTimeout>;
  const arm = (leftMs: number): void => {
    timer = leftMs > tickMs
      ? setTimeout(() => arm(leftMs - tickMs), tickMs)
      : setTimeout(callback, Math.max(0, leftMs));
  };
  arm(delayMs);
  return () => clearTimeout(timer);
}

/** Calls back when the signal aborts, or now if it has. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  else signal?.addEventListener("abort", callback, { once: true });
  return () => signal?.removeEventListener("abort", callback);
}

/** Rejects with the signal's reason as soon as it aborts. */
export async function pause(delayMs: number, signal?: AbortSignal): Promise<void> {
  let wake!: () => void;
  const woken = new Promise<void>((resolve) => wake = resolve);
  const cancelTimer = after(delayMs, wake);
  const stopListening = onAbort(signal, wake);
  await woken;
  cancelTimer();
  stopListening();
  signal?.throwIfAborted();
}

const { setImmediate } = globalThis as { setImmediate?: (callback: () => void) => unknown };

/** Calls back after this turn of the event loop. A timeout would cost a millisecond or more. */
export function nextTurn(callback: () => void): void {
  (setImmediate ?? setTimeout)(callback);
}
