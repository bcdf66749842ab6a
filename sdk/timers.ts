/** Past this, `setTimeout` fires at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/**
 * `setTimeout` for a delay of any length. Returns the function that calls it off. It waits in naps
 * and counts each as `napMs` however late it ends, so a suspension uses up one nap at most.
 */
export function after(
  delayMs: number,
  act: () => void,
  napMs: number = LONGEST_TIMEOUT_MS,
): () => void {
  let timer: ReturnType<typeof setTimeout>;
  const arm = (leftMs: number): void => {
    timer = leftMs > napMs
      ? setTimeout(() => arm(leftMs - napMs), napMs)
      : setTimeout(act, Math.max(0, leftMs));
  };
  arm(delayMs);
  return () => clearTimeout(timer);
}

/** Calls `act` when the signal aborts, or now if it has. Returns the function that calls it off. */
export function onAbort(signal: AbortSignal | undefined, act: () => void): () => void {
  if (signal?.aborted) act();
  else signal?.addEventListener("abort", act, { once: true });
  return () => signal?.removeEventListener("abort", act);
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

const { setImmediate } = globalThis as { setImmediate?: (act: () => void) => unknown };

/** Acts once this turn of the event loop is over. A timeout would cost a millisecond or more. */
export function nextTurn(act: () => void): void {
  (setImmediate ?? setTimeout)(act);
}
