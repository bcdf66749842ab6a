// What one agent said, did and printed, from the journal, and live while it is at work.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { AttemptDetail } from "../../protocol/replies/console.ts";
import type { RunEvent, RunEventPage } from "../../protocol/replies/runs.ts";
import { useLive } from "../api/live.ts";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { withPageAdvice } from "../text/advice.ts";
import { Code } from "../text/code.tsx";
import { duration } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { headline, plain } from "../text/plain.ts";
import { lastAttempt, LATEST, readAttempt } from "./attempt_window.ts";
import { readEvents } from "./journal_rows.ts";
import { useRunResource } from "./run_resource.ts";

const PAGE_ROWS = 100;
const MAX_FOLLOWED_ROWS = 500;
const AT_TAIL_PX = 40;
/** The kinds of event that a transcript shows. */
const OF_ATTEMPT = [
  "progress_message",
  "tool_invocation",
  "tool_result",
  "script_output",
  "message_delivered",
];
const OF_AGENT = [
  ...OF_ATTEMPT,
  "state_started",
  "agent_ask_started",
  "error_occurred",
  "message_told",
];
const KEPT_CHARS = 32 * 1024;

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
    readEvents(runId, { agent: agentId, kinds, limit: PAGE_ROWS, ...range });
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
            {events.length === 0 && !liveText && <p class="muted">{whyEmpty(attempt)}</p>}
          </>
        )}
      </Loaded>
    </div>
  );
}

/** The agent's last attempt, if it is running or did not succeed. */
async function unfinishedAttempt(runId: string, agent: string): Promise<AttemptDetail | undefined> {
  const last = await lastAttempt(runId, { agent });
  return last && last.status !== "succeeded" ? await readAttempt(runId, last.id) : undefined;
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

/** A tool's result repeats its call, and a delivery its message, so each takes the other's place. */
function withResults(events: RunEvent[]): RunEvent[] {
  const lines = new Map<unknown, RunEvent>();
  for (const event of events) {
    const key = event.payload.call_id ?? event.payload.message_id ?? event.seq;
    lines.set(key, { ...event, seq: lines.get(key)?.seq ?? event.seq });
  }
  return [...lines.values()];
}

function TranscriptLine({ event: { kind, payload, at } }: { event: RunEvent }): JSX.Element {
  const text = (field: string) => String(payload[field] ?? "");
  switch (kind) {
    case "state_started":
      return (
        <p class="turn">
          {plain(text("state_name"))} <When at={at} />
        </p>
      );
    case "tool_invocation":
    case "tool_result": {
      const hasResult = kind === "tool_result";
      return (
        <details>
          <summary>
            <Icon name="right" />
            <b>{plain(text("tool_name"))}</b>
            <span class="clip mono">{headline(text("detail"))}</span>
            {hasResult && (
              <Status of={payload.is_error ? "failed" : "succeeded"} brief={!payload.is_error} />
            )}
          </summary>
          <Code text={text("detail")} />
          <p class="hint">
            {hasResult
              ? `Result, after ${duration(Number(payload.duration_ms))}`
              : "No result has come."}
          </p>
          {text("output") && <Code text={text("output")} />}
        </details>
      );
    }
    case "script_output":
      return (
        <>
          {payload.truncated && <p class="hint">Only the end of the output is shown.</p>}
          {text("stdout").trim() && <Code text={text("stdout")} />}
          {text("stderr").trim() && (
            <>
              <p class="hint">Standard error</p>
              <Code text={text("stderr")} />
            </>
          )}
          {payload.exit_code !== 0 && <p class="hint">Exit code {text("exit_code")}</p>}
        </>
      );
    case "agent_ask_started":
      return (
        <div class="notice violet verbatim">
          <Markdown text={text("prompt")} />
        </div>
      );
    case "message_told":
    case "message_delivered":
      return (
        <div class="told">
          <p class="verbatim">{plain(text("text"))}</p>
          <p class="hint">
            {kind === "message_told" ? "Has not arrived. Told " : "Arrived "}
            <When at={at} />
            {text("by") && `, from ${plain(text("by"))}`}
          </p>
        </div>
      );
    case "error_occurred":
      return <p class="notice red verbatim">{withPageAdvice(plain(text("error_message")))}</p>;
    default:
      return <Markdown text={text("message")} />;
  }
}

/** If ray itself was killed, what the step had printed is only in its file. */
function whyEmpty(attempt: AttemptDetail | undefined): string {
  if (!attempt?.ended_at) return "Nothing yet.";
  if (!attempt.error) return "Nothing.";
  return "Nothing was recorded before it stopped." +
    (attempt.has_output_file ? " Full output has whatever it had printed." : "");
}

/** `end` counts all that the step had printed by the end of `text`. */
type Chunk = { text: string; end: number };

/** The tail of what an attempt prints, while it runs, or had printed when it was cut off. */
function useLiveText(attempt: AttemptDetail | undefined): string {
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
