import { useEffect, useRef } from "preact/hooks";

/** For costly reads. One of traces, for example, makes the daemon flush its spans early. */
const THROTTLE_MS = 1000;

/** Gives a function whose calls, however many, lead to one call of `act` a second later. */
export function useThrottled(act: () => void): () => void {
  const timer = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  const cancel = () => timer.current = void clearTimeout(timer.current);
  useEffect(() => cancel, [act]);
  return () => timer.current ??= setTimeout(() => (cancel(), act()), THROTTLE_MS);
}
