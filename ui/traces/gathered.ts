import { useEffect, useRef } from "preact/hooks";

/** A read makes the daemon land its spans early, and may be a search, so news is gathered first. */
const GATHER_MS = 1000;

/** Gives a function whose calls, however many, lead to one call of `act` a moment later. */
export function useGathered(act: () => void): () => void {
  const timer = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  const callOff = () => timer.current = void clearTimeout(timer.current);
  useEffect(() => callOff, [act]);
  return () => timer.current ??= setTimeout(() => (callOff(), act()), GATHER_MS);
}
