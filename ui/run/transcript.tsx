// What one agent said, did and printed, from the journal, and live while it is at work.

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { AttemptDetail } from "../../protocol/replies/console.ts";
import type { RunEvent, RunEventPage } from "../../protocol/replies/runs.ts";
import { get, path } from "../api/client.ts";
import { Loaded } from "../parts/states.tsx";
import { Code } from "../text/code.tsx";
import { plain } from "../text/plain.ts";
import { LATEST, readAttempts } from "./attempt_window.ts";
import { useLiveText } from "./live_text.ts";
import { useRunResource } from "./run_resource.ts";
import { OF_AGENT, OF_ATTEMPT, TranscriptLine, withResults } from "./transcript_line.tsx";

const PAGE_ROWS = 100;
const MAX_FOLLOWED_ROWS = 500;
const AT_TAIL_PX = 40;

interface TranscriptProps {
  runId: string;
  agentId: string;
  /** Narrows it to this attempt. */
  attempt?: AttemptDetail;
  startsAtTail?: boolean;
}

export function Transcript(
  { runId, agentId, attempt, startsAtTail }: TranscriptProps,
): JSX.Element {
  const firstSeq = attempt?.first_seq ?? 0;
  const endSeq = attempt?.last_seq === undefined ? LATEST : attempt.last_seq + 1;
  const kinds = (attempt ? OF_ATTEMPT : OF_AGENT).join();
  const read = (range: object) =>
    get<RunEventPage>(path`/v1/api/runs/${runId}/journal`, {
      agent: agentId,
      kinds,
      limit: PAGE_ROWS,
      ...range,
    });
  const readBefore = (before: number) => read({ after: firstSeq - 1, before, latest: true });
  const lines = useRunResource<RunEventPage>(runId, async (shown) => {
    if (shown && endSeq !== LATEST) return shown;
    const last = shown?.events.at(-1);
    const newer = last && await read({ after: last.seq, before: endSeq });
    if (!shown || !newer || newer.has_more) return await readBefore(endSeq);
    const events = [...shown.events, ...newer.events].slice(
      -Math.max(MAX_FOLLOWED_ROWS, shown.events.length),
    );
    return { events, has_more: shown.has_more || events[0] !== shown.events[0] };
  }, [agentId, firstSeq, endSeq]);
  const showEarlier = () =>
    lines.update(async (shown) => {
      const earlier = await readBefore(shown!.events[0]!.seq);
      return { ...earlier, events: [...earlier.events, ...shown!.events] };
    });
  const working = useRunResource(
    runId,
    async () => attempt ? undefined : await unfinishedAttempt(runId, agentId),
    [agentId],
  );
  const atWork = attempt ?? working.data.value;
  const liveText = useLiveText(atWork);
  const box = useTail(startsAtTail || (attempt !== undefined && !attempt.ended_at));
  const events = lines.data.value?.events ?? [];
  const unsaid = atWork?.kind === "agent" ? afterLastMessage(liveText, events) : "";
  return (
    <div class="transcript" ref={box}>
      <Loaded from={lines} rows={2}>
        {({ has_more: hasEarlier }) => (
          <>
            {hasEarlier && (
              <button type="button" class="button" onClick={showEarlier}>Show earlier</button>
            )}
            {withResults(events).map((event) => <TranscriptLine key={event.seq} event={event} />)}
            {atWork?.kind === "task" && liveText && <Code text={liveText} />}
            {unsaid && (
              <div class="prose">
                <p class="verbatim">{unsaid}</p>
              </div>
            )}
            {atWork?.last_output && <p class="hint">It was cut off here.</p>}
            {events.length === 0 && !liveText && (
              <p class="muted">Nothing{!attempt?.ended_at && " yet"}.</p>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

/** The agent's last attempt, if it is running or did not succeed. */
async function unfinishedAttempt(runId: string, agent: string): Promise<AttemptDetail | undefined> {
  const { attempts: [last] } = await readAttempts(runId, { agent, before: LATEST, limit: 1 });
  return last && last.status !== "succeeded"
    ? await get(path`/v1/api/runs/${runId}/attempts/${last.id}`)
    : undefined;
}

/** A model's text streams first, and is journalled once a block of it is whole. */
function afterLastMessage(liveText: string, events: RunEvent[]): string {
  for (const { kind, payload } of events.toReversed()) {
    if (kind === "state_started") break;
    const ending = kind === "progress_message" ? String(payload.message).trim().slice(-200) : "";
    const at = ending ? liveText.lastIndexOf(ending) : -1;
    if (at >= 0) return plain(liveText.slice(at + ending.length)).trim();
  }
  return plain(liveText).trim();
}

/** Keeps the end in view as it grows, until the user scrolls up. */
function useTail(isWanted: boolean) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const scroller = box.current!.closest(".transcript-page, .inspection, dialog")!;
    if (!isWanted) return;
    let heightPx = 0;
    const observer = new ResizeObserver(() => {
      const wasAtTail = scroller.scrollTop + scroller.clientHeight >= heightPx - AT_TAIL_PX;
      heightPx = scroller.scrollHeight;
      if (wasAtTail) scroller.scrollTop = heightPx;
    });
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, [isWanted]);
  return box;
}
