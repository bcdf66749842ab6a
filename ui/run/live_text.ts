import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { AttemptDetail } from "../../protocol/replies/console.ts";
import { useLive } from "../api/live.ts";

const KEPT_CHARS = 32 * 1024;

/** `end` counts all that the step had printed by the end of `text`. */
type Chunk = { text: string; end: number };

/** The tail of what an attempt prints, while it runs, or had printed when it was cut off. */
export function useLiveText(attempt: AttemptDetail | undefined): string {
  const liveId = attempt?.ended_at ? undefined : attempt?.id;
  const known = useSignal<Chunk & { id?: number }>({ text: "", end: 0 });
  const add = (piece: Chunk) =>
    known.value = { id: liveId, ...known.value.id === liveId ? joined(known.value, piece) : piece };
  useEffect(() => {
    add({ text: attempt?.live_output ?? "", end: attempt?.live_output_end ?? 0 });
  }, [attempt]);
  useLive("output", (output) => output.attempt_id === liveId && add(output));
  return liveId !== undefined && known.value.id === liveId
    ? known.value.text.slice(-KEPT_CHARS)
    : attempt?.last_output ?? "";
}

/** Chunks come by stream and by fetch, so they may overlap or swap. After a gap the later wins. */
function joined(one: Chunk, other: Chunk): Chunk {
  const [early, late] = one.end <= other.end ? [one, other] : [other, one];
  const overlap = early.end - (late.end - late.text.length);
  const head = overlap < 0 ? "" : early.text.slice(0, Math.max(0, early.text.length - overlap));
  return { text: (head + late.text).slice(-KEPT_CHARS), end: late.end };
}
