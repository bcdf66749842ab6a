import type { Recorded } from "../core/engine/engine.ts";
import type { JsonObject } from "../core/json.ts";
import { stateEventOf } from "../core/states/events.ts";

export interface LogLine {
  level: "info" | "warn" | "error";
  /** What happened, for programs. */
  event: string;
  message: string;
  fields?: JsonObject;
}

export type Log = (line: LogLine) => void;

const MAX_QUOTED_CHARS = 300;

/** The line for a journal row that an operator would want to know of. */
export function lineFor(entry: Recorded, url: string, needsKey: boolean): LogLine | undefined {
  const { runId, kind, payload } = entry;
  const line = (level: LogLine["level"], event: string, message: string, fields?: JsonObject) => (
    { level, event, message: `${runId} ${message}`, fields: { run_id: runId, ...fields } }
  );
  // Step runs come by the thousand, so only their failures are notable.
  const isRoutine = runId.startsWith("run_");
  if (kind === "run_started" && !isRoutine) {
    return line("info", kind, `started ${payload.definition_id}`, payload);
  }
  if (kind === "run_ended") {
    const { status, error } = payload;
    if (status === "succeeded" && isRoutine) return undefined;
    if (status === "succeeded" || status === "cancelled") {
      return line("info", kind, status, { status });
    }
    return line("warn", kind, `${status}: ${quoted(String(error))}`, { status });
  }
  const event = stateEventOf(entry);
  if (event?.kind === "agent_paused") {
    return line("warn", kind, `paused ${event.agent_id}: ${quoted(event.error)}`, {
      agent_id: event.agent_id,
    });
  }
  if (event?.kind !== "agent_ask_started") return undefined;
  const askUrl = `${url}/runs/${runId}/asks/${
    encodeURIComponent(event.ask_id).replaceAll("'", "%27")
  }`;
  const answer = `curl ${askUrl}${
    needsKey ? ' -H "Authorization: Bearer $RAY_KEY"' : ""
  } -d '{"response":"yes"}'`;
  return line("info", "ask_opened", `asks "${quoted(event.prompt)}". To answer: ${answer}`, {
    ask_id: event.ask_id,
  });
}

function quoted(text: string): string {
  const start = text.trim().slice(0, MAX_QUOTED_CHARS).replace(/\s+/g, " ");
  return text.trim().length > MAX_QUOTED_CHARS ? `${start}…` : start;
}
