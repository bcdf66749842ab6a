import { rfc3339 } from "../../base/clock.ts";
import type { Recorded, Tx } from "../../engine/engine.ts";
import type { JsonObject } from "../../base/json.ts";
import { stateEventOf } from "../../forms/state/events.ts";

const MAX_DETAIL_CHARS = 1000;

export interface Occasion {
  type: "ask.opened" | "agent.paused" | "run.failed" | "worker.missing";
  says: string;
  detail: string;
  page: string;
  fields: JsonObject;
}

/** The webhook's body for something about a run that a person should hear of. */
export function messageFor(
  tx: Tx,
  runId: string,
  occasion: Occasion,
  publicUrl: string,
  redact: (text: string) => string,
): JsonObject | undefined {
  const { type, says, page, fields } = occasion;
  const run = tx.store.runs.byId.get({ id: runId });
  // A child's failure is its parent's to handle.
  if (!run || (type === "run.failed" && run.parentId)) return undefined;
  const detail = shorten(redact(occasion.detail).trim());
  const url = `${publicUrl.replace(/\/$/, "")}/#/${page}`;
  return {
    type,
    timestamp: rfc3339(tx.nowMs),
    text: `${asSlackText(`${run.definitionId} ${says}: ${detail}`)}\n${url}`,
    mrkdwn: false,
    url,
    data: {
      run_id: run.id,
      workflow_id: run.definitionId,
      project: run.project,
      detail,
      ...fields,
    },
  };
}

export function occasionOf(entry: Recorded): Occasion | undefined {
  const { runId, kind, payload } = entry;
  if (kind === "run_ended" && (payload.status === "failed" || payload.status === "timed_out")) {
    return {
      type: "run.failed",
      says: "failed",
      detail: String(payload.error),
      page: `runs/${runId}`,
      fields: { status: payload.status },
    };
  }
  const event = kind.startsWith("agent_") ? stateEventOf(entry) : undefined;
  if (event?.kind === "agent_paused") {
    return {
      type: "agent.paused",
      says: `paused ${event.agent_id}`,
      detail: event.error,
      page: `runs/${runId}`,
      fields: { agent_id: event.agent_id },
    };
  }
  if (event?.kind !== "agent_ask_started") return undefined;
  const page = `inbox/${runId}/${encodeURIComponent(event.ask_id)}`;
  return {
    type: "ask.opened",
    says: "asks",
    detail: event.prompt,
    page,
    fields: { agent_id: event.agent_id, ask_id: event.ask_id },
  };
}

/** In Slack, `<!channel>` pings everyone and `<url|label>` disguises a link. */
function asSlackText(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Keeps both ends: an error names its step first and its reason last. */
function shorten(text: string): string {
  if (text.length <= MAX_DETAIL_CHARS) return text;
  const half = MAX_DETAIL_CHARS / 2;
  return `${text.slice(0, half)}…${text.slice(1 - half)}`.toWellFormed();
}
