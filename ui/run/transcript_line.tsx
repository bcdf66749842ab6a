import type { JSX } from "preact";
import type { RunEvent } from "../../protocol/replies/runs.ts";
import { Icon } from "../parts/icon.tsx";
import { Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { withPageAdvice } from "../text/advice.ts";
import { Code } from "../text/code.tsx";
import { duration } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { headline, plain } from "../text/plain.ts";

/** The kinds of event that a transcript shows. */
export const OF_ATTEMPT = ["progress_message", "tool_invocation", "tool_result", "script_output"];
export const OF_AGENT = [...OF_ATTEMPT, "state_started", "agent_ask_started", "error_occurred"];

/** A tool's result repeats its call, so it takes that call's place. */
export function withResults(events: RunEvent[]): RunEvent[] {
  const lines = new Map<unknown, RunEvent>();
  for (const event of events) {
    const key = event.payload.call_id ?? event.seq;
    lines.set(key, { ...event, seq: lines.get(key)?.seq ?? event.seq });
  }
  return [...lines.values()];
}

export function TranscriptLine({ event: { kind, payload, at } }: { event: RunEvent }): JSX.Element {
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
    case "error_occurred":
      return <p class="notice red verbatim">{withPageAdvice(plain(text("error_message")))}</p>;
    default:
      return <Markdown text={text("message")} />;
  }
}
