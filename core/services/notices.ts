// What a notification says.

import { stateEventOf } from "../../protocol/state_events.ts";
import { rfc3339 } from "../base/clock.ts";
import type { JsonObject } from "../base/json.ts";
import { askOf } from "../engine/asks/asks.ts";
import type { Recorded, Tx } from "../engine/engine.ts";
import type { HeldNotification } from "../store/notifications.ts";
import type { Wait } from "../store/waits.ts";
import { linkTokenFor } from "../engine/asks/links.ts";
import { chatFields, shorten } from "./chat_fields.ts";

const MAX_DETAIL_CHARS = 1000;
const MAX_LIST_CHARS = 300;
const MAX_IDS = 1000;

/** Something about a run that a person should hear of. */
export interface Notice {
  type:
    | "ask.opened"
    | "agent.paused"
    | "run.failed"
    | "cleanup.failed"
    | "worker.missing"
    | "limit.warning"
    | "limit.reached";
  verb: string;
  detail: string;
  choices?: string[];
  page: string;
  /** A page that needs no key. */
  answerPage?: string;
  fields: JsonObject;
}

/** The webhook's body. */
export function messageFor(
  tx: Tx,
  runId: string,
  notice: Notice,
  publicUrl: string,
  redact: (text: string) => string,
): JsonObject | undefined {
  const { type, verb, page, fields } = notice;
  const run = tx.store.runs.byId.get({ id: runId });
  // A child's failure is its parent's to handle.
  if (!run || (type === "run.failed" && run.parentId)) return undefined;
  const detail = shorten(redact(notice.detail).trim(), MAX_DETAIL_CHARS);
  const title = run.title && redact(run.title);
  const name = title ? `${title} (${run.definitionId})` : run.definitionId;
  const choices = notice.choices?.map(redact);
  const options = choices ? `\nChoices: ${shorten(choices.join(", "), MAX_LIST_CHARS)}` : "";
  const url = urlOf(publicUrl, page);
  const answerUrl = notice.answerPage && urlOf(publicUrl, notice.answerPage);
  const link = answerUrl ? { url: answerUrl, label: "Answer" } : { url, label: "Open" };
  return {
    type,
    timestamp: rfc3339(tx.nowMs),
    url,
    answer_url: answerUrl,
    ...chatFields(`${name} ${verb}: ${detail}${options}`, link),
    data: {
      run_id: run.id,
      workflow_id: run.definitionId,
      title,
      project: run.project,
      detail,
      choices,
      ...fields,
    },
  };
}

export function noticeOf(tx: Tx, entry: Recorded, hasAnswerLinks: boolean): Notice | undefined {
  const { runId, kind, payload } = entry;
  if (kind === "run_ended" && (payload.status === "failed" || payload.status === "timed_out")) {
    return {
      type: "run.failed",
      verb: "failed",
      detail: String(payload.error),
      page: `runs/${runId}`,
      fields: { status: payload.status },
    };
  }
  if (kind === "run_cleanup_ended" && payload.status === "failed") {
    return {
      type: "cleanup.failed",
      verb: "could not clean up",
      detail: String(payload.error),
      page: `runs/${runId}`,
      fields: {},
    };
  }
  const event = kind.startsWith("agent_") ? stateEventOf(entry) : undefined;
  if (event?.kind === "agent_paused") {
    return {
      type: "agent.paused",
      verb: `paused ${event.agent_id}`,
      detail: event.error,
      page: `runs/${runId}`,
      fields: { agent_id: event.agent_id },
    };
  }
  const wait = kind === "run_waiting" &&
    tx.store.waits.byStep.get({ runId, stepKey: String(payload.step_key) });
  return wait && wait.kind === "ask" ? askNotice(tx, wait, hasAnswerLinks) : undefined;
}

function askNotice(tx: Tx, wait: Wait, hasAnswerLinks: boolean): Notice {
  const { id, runId, agentId, question, choices, who } = askOf(tx.store, wait);
  // Whoever sees the message could use a link to answer for the people whom the ask names, or to
  // have an agent's command run.
  const needsKey = who || tx.store.permissions.byWait.get(wait);
  return {
    type: "ask.opened",
    verb: "asks",
    detail: question,
    choices: choices?.map(({ label }) => label),
    page: `inbox/${runId}/${encodeURIComponent(id)}`,
    answerPage: hasAnswerLinks && !needsKey ? `answer/${linkTokenFor(tx, wait)}` : undefined,
    fields: { agent_id: agentId || undefined, ask_id: id, who },
  };
}

/** One message for many failures of a project. It quotes the first, whose body is `first`. */
export function burstMessage(
  nowMs: number,
  failures: HeldNotification[],
  first: JsonObject,
  publicUrl: string,
): JsonObject {
  const runIds = [...new Set(failures.map(({ runId }) => runId))];
  const workflowIds = [...new Set(failures.map(({ definitionId }) => definitionId))];
  const { project, detail }: JsonObject = Object(first.data);
  const names = shorten(workflowIds.join(", "), MAX_LIST_CHARS);
  const text = `${failures.length} failures in ${runIds.length} run${
    runIds.length === 1 ? "" : "s"
  } of ${names}. The first: ${detail}`;
  const url = runIds.length === 1 ? String(first.url) : urlOf(publicUrl, "runs");
  return {
    type: "failures.grouped",
    timestamp: rfc3339(nowMs),
    url,
    ...chatFields(text, { url, label: "Open" }),
    data: {
      project,
      detail,
      failure_count: failures.length,
      run_count: runIds.length,
      run_ids: runIds.slice(0, MAX_IDS),
      workflow_ids: workflowIds.slice(0, MAX_IDS),
    },
  };
}

function urlOf(publicUrl: string, page: string): string {
  return `${publicUrl.replace(/\/$/, "")}/#/${page}`;
}
