import { stateEventOf } from "../../protocol/state_events.ts";
import type { JsonObject } from "../base/json.ts";
import type { LogLine } from "../base/log.ts";
import { shellWord } from "../base/text.ts";
import { findAsk } from "../engine/asks/asks.ts";
import type { Recorded } from "../engine/engine.ts";
import { describeRun } from "../forms/describe.ts";
import type { Store } from "../store/store.ts";

export interface LogContext {
  url: string;
  needsKey: boolean;
  store: Store;
  /** Removes secrets from text that a run wrote. */
  redact(runId: string, text: string): string;
}

const MAX_QUOTED_CHARS = 300;

/** The line for a journal row that an operator would want to know of. */
export function lineFor(entry: Recorded, context: LogContext): LogLine | undefined {
  const { runId, kind, payload } = entry;
  const line = (
    level: LogLine["level"],
    event: string,
    message: string,
    fields?: JsonObject,
  ): LogLine => (
    { level, event, message: `${runId} ${message}`, fields: { run_id: runId, ...fields } }
  );
  const quote = (text: string) => quoted(context.redact(runId, text));
  const isLogged = () => {
    const run = context.store.runs.byId.get({ id: runId });
    return run && describeRun(context.store, run).isLogged;
  };
  if (kind === "run_started" && isLogged()) {
    return line("info", kind, `started ${payload.definition_id}`, {
      workflow_id: payload.definition_id,
    });
  }
  if (kind === "run_moved") return line("info", kind, "is moved to its workflow as it is now");
  if (kind === "run_reopened") return line("info", kind, "is retried");
  if (kind === "run_cleanup_ended" && payload.status === "failed") {
    return line("warn", "cleanup_failed", `failed to clean up: ${quote(String(payload.error))}`);
  }
  if (kind === "run_ended") {
    const { status, error } = payload;
    if (status === "succeeded" && !isLogged()) return undefined;
    if (status === "succeeded" || status === "cancelled") {
      return line("info", kind, status, { status });
    }
    return line("warn", kind, `${status}: ${quote(String(error))}`, { status });
  }
  const event = stateEventOf(entry);
  switch (event?.kind) {
    case "agent_paused":
      return line("warn", kind, `paused ${event.agent_id}: ${quote(event.error)}`, {
        agent_id: event.agent_id,
      });
    case "workflow_waiting":
      return line(
        "warn",
        "usage_limit",
        `met a usage limit${event.reset_time ? ` that resets at ${event.reset_time}` : ""}`,
      );
    case "agent_ask_resumed":
      return line("info", "ask_closed", `is past ${event.ask_id}`, { ask_id: event.ask_id });
    case "agent_ask_started": {
      const answer = answerCommand(context, runId, event.ask_id, event.choices[0] ?? "yes");
      return line("info", "ask_opened", `asks "${quote(event.prompt)}". To answer: ${answer}`, {
        ask_id: event.ask_id,
      });
    }
  }
}

function answerCommand(
  { url, needsKey, store }: LogContext,
  runId: string,
  askId: string,
  response: string,
): string {
  const escaped = encodeURIComponent(askId)
    .replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);
  const key = needsKey ? ' -H "Authorization: Bearer $RAY_KEY"' : "";
  const slots = findAsk(store, runId, askId)?.files?.slots ?? [];
  const files = slots.map(({ name }) => ` -F ${shellWord(`${name}=@FILE`)}`).join("");
  const body = files
    ? `--form-string ${shellWord(`response=${response}`)}${files}`
    : `-d ${shellWord(JSON.stringify({ response }))}`;
  // curl would send it, with the key, to http_proxy.
  const direct = new URL(url).hostname === "localhost" ? " --noproxy localhost" : "";
  return `curl ${url}/runs/${runId}/asks/${escaped}${direct}${key} ${body}`;
}

function quoted(text: string): string {
  const safe = text.trim();
  const start = safe.slice(0, MAX_QUOTED_CHARS).replace(/\s+/g, " ");
  return safe.length > MAX_QUOTED_CHARS ? `${start}…` : start;
}
