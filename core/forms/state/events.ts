import type { StateEvent } from "../../../protocol/state_events.ts";
import type { Tx } from "../../engine/engine.ts";
import { record } from "../../engine/journal.ts";
import type { Step } from "../../store/attempts.ts";
import type { NewEntry } from "../../store/journal.ts";
import type { Progress } from "../../worker/work_source.ts";
import { type Agent, conversationOf, historyOf, isAtScript } from "./agent.ts";

export function entryOf({ kind, ...payload }: StateEvent): NewEntry {
  return { kind, payload };
}

export function recordEvent(tx: Tx, runId: string, event: StateEvent): void {
  record(tx, runId, entryOf(event));
}

export function startEvents(agent: Agent): StateEvent[] {
  const state = { agent_id: agent.id, state_name: agent.location.state };
  if (isAtScript(agent)) return [{ kind: "state_started", ...state, state_type: "script" }];
  const reminders = agent.progress?.reminder?.count ?? 0;
  const turn: StateEvent = {
    kind: "claude_invocation_started",
    ...state,
    session_id: conversationOf(agent)?.id ?? "",
    is_fork: historyOf(agent).kind.startsWith("branch"),
    is_reminder: reminders > 0,
    reminder_attempt: reminders,
  };
  return reminders > 0
    ? [turn]
    : [{ kind: "state_started", ...state, state_type: "markdown" }, turn];
}

/** Unset for progress that Raymond has no event for. */
export function progressEvent(
  { agentId = "", nodeId }: Step,
  progress: Progress,
  stepNumber: () => number,
): StateEvent | undefined {
  const from = { agent_id: agentId };
  switch (progress.kind) {
    case "print":
      return { kind: "print_output", ...from, content: progress.content };
    case "note":
      return { kind: "progress_message", ...from, message: progress.text };
    case "message": {
      const state = { ...from, state_name: nodeId, step_number: stepNumber() };
      return { kind: "claude_stream_output", ...state, json_object: progress.message };
    }
    case "tool_call":
    case "tool_result": {
      const { callId, name, detail } = progress;
      const call = { ...from, call_id: callId, tool_name: name, detail };
      if (progress.kind === "tool_call") return { kind: "tool_invocation", ...call };
      const { output, isError, durationMs } = progress;
      return { kind: "tool_result", ...call, output, is_error: isError, duration_ms: durationMs };
    }
  }
}
