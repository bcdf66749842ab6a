// Tells a webhook when a run needs a person. Each message is written in its run's transaction and
// sent afterwards, oldest first, so a webhook that is down delays no run and loses no message.

import { Buffer } from "node:buffer";
import { createHmac } from "node:crypto";
import { stateEventOf } from "../../protocol/state_events.ts";
import { rfc3339 } from "../base/clock.ts";
import type { JsonObject } from "../base/json.ts";
import { DAY_MS } from "../base/limits.ts";
import { fetchOutgoing, retryAfterMs } from "../base/outgoing.ts";
import type { Core } from "../core.ts";
import type { Recorded, Tx } from "../engine/engine.ts";
import { setTimer } from "../engine/timers.ts";
import type { Notification } from "../store/notifications.ts";

const MAX_BACKLOG = 10_000;
const GIVE_UP_AFTER_MS = DAY_MS;
const SEND_TIMEOUT_MS = 15_000;
const RETRY_DELAYS_MS = [1000, 5000, 30_000, 120_000, 600_000];
/** Statuses that reject the message itself, so that sending it again cannot help. */
const PERMANENT_FAILURES = [400, 413, 422];
const TIMER = { kind: "notify", stepKey: "" } as const;

/** The status is 0 if no reply came. */
type Reply = { status: number; retryAfterMs: number };

export interface NotifyOptions {
  url: string;
  /** `whsec_` and base64, as Standard Webhooks writes it. */
  secret?: string;
  /** Where people reach the daemon. */
  publicUrl?: string;
}

export interface Notifier extends AsyncDisposable {
  /** For a notice that has no journal row. Journal rows are turned into notices automatically. */
  notify(tx: Tx, runId: string, notice: Notice): void;
}

/** Call before the timer loop starts. `redact` removes secrets from text that a run wrote. */
export function startNotifier(
  { runtime: { engine }, log }: Pick<Core, "runtime" | "log">,
  { url, secret, publicUrl }: Required<Pick<NotifyOptions, "url" | "publicUrl">> & NotifyOptions,
  redact: (runId: string, text: string) => string,
): Notifier {
  const { store, clock } = engine;
  const stopped = new AbortController();
  let sending = Promise.resolve();

  function notify(tx: Tx, runId: string, notice: Notice): void {
    const message = messageFor(tx, runId, notice, publicUrl, (text) => redact(runId, text));
    if (!message) return;
    const fields = { runId, messageId: `msg_${tx.random.hex(24)}`, createdMs: tx.nowMs };
    const { id } = store.notifications.insert.one({ ...fields, body: JSON.stringify(message) });
    store.notifications.deleteUpTo.run({ id: id - MAX_BACKLOG });
    tx.announce("notify");
  }

  engine.beforeCommit.add((tx, entry) => {
    const notice = noticeOf(entry);
    if (notice) notify(tx, entry.runId, notice);
  });
  engine.systemTimers.set("notify", (tx) => tx.announce("notify"));

  async function sendAll(): Promise<void> {
    // The timer is set while we back off after a failure.
    for (
      let next;
      !stopped.signal.aborted && !store.timers.systemTimer.get(TIMER) &&
      (next = store.notifications.oldest.get());
    ) {
      const message = next;
      const reply = await send(message);
      if (!stopped.signal.aborted) {
        await engine.commandWithRetry((tx) => recordReply(tx, message, reply), stopped.signal);
      }
    }
  }

  /** Never throws: the error would name the URL, which is a secret. */
  async function send({ messageId, body }: Notification): Promise<Reply> {
    const timestamp = String(Math.floor(clock.nowMs() / 1000));
    const headers = new Headers({
      "content-type": "application/json",
      "webhook-id": messageId,
      "webhook-timestamp": timestamp,
    });
    if (secret) {
      headers.set("webhook-signature", `v1,${sign(secret, `${messageId}.${timestamp}.${body}`)}`);
    }
    const signal = AbortSignal.any([stopped.signal, AbortSignal.timeout(SEND_TIMEOUT_MS)]);
    const reply = await fetchOutgoing(url, {
      method: "POST",
      headers,
      body,
      signal,
      redirect: "manual",
    }).catch(() => undefined);
    await reply?.body?.cancel().catch(() => {});
    return reply
      ? { status: reply.status, retryAfterMs: retryAfterMs(reply.headers, clock.nowMs()) }
      : { status: 0, retryAfterMs: 0 };
  }

  function recordReply(tx: Tx, message: Notification, reply: Reply): void {
    const { status } = reply;
    const isSent = status >= 200 && status < 300;
    const shouldDrop = PERMANENT_FAILURES.includes(status) ||
      tx.nowMs - message.createdMs > GIVE_UP_AFTER_MS;
    if (!isSent && (shouldDrop || message.tries === 0)) {
      const what = `The webhook ${status ? `answered ${status}` : "cannot be reached"}`;
      log({
        level: "warn",
        event: "notify_failed",
        message: `${what}; ${shouldDrop ? "a message is dropped" : "trying again"}`,
      });
    }
    if (isSent || shouldDrop) return void store.notifications.deleteUpTo.run(message);
    store.notifications.countTry.run(message);
    const backoffMs = RETRY_DELAYS_MS[Math.min(message.tries, RETRY_DELAYS_MS.length - 1)]!;
    setTimer(tx, { ...TIMER, dueMs: tx.nowMs + Math.max(backoffMs, reply.retryAfterMs) });
  }

  const wake = () => void (sending = sending.then(sendAll).catch(engine.report));
  engine.topics.listen("notify", wake);
  wake();
  return {
    notify,
    async [Symbol.asyncDispose]() {
      stopped.abort();
      await sending;
    },
  };
}

function sign(secret: string, content: string): string {
  return createHmac("sha256", Buffer.from(secret.replace(/^whsec_/, ""), "base64")).update(content)
    .digest("base64");
}

const MAX_DETAIL_CHARS = 1000;

/** Something about a run that a person should hear of. */
export interface Notice {
  type: "ask.opened" | "agent.paused" | "run.failed" | "cleanup.failed" | "worker.missing";
  verb: string;
  detail: string;
  page: string;
  fields: JsonObject;
}

/** The webhook's body. */
function messageFor(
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
  const detail = shorten(redact(notice.detail).trim());
  const title = run.title && redact(run.title);
  const name = title ? `${title} (${run.definitionId})` : run.definitionId;
  const url = `${publicUrl.replace(/\/$/, "")}/#/${page}`;
  return {
    type,
    timestamp: rfc3339(tx.nowMs),
    text: `${asSlackText(`${name} ${verb}: ${detail}`)}\n${url}`,
    mrkdwn: false,
    url,
    data: {
      run_id: run.id,
      workflow_id: run.definitionId,
      title,
      project: run.project,
      detail,
      ...fields,
    },
  };
}

function noticeOf(entry: Recorded): Notice | undefined {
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
  if (event?.kind !== "agent_ask_started") return undefined;
  const page = `inbox/${runId}/${encodeURIComponent(event.ask_id)}`;
  return {
    type: "ask.opened",
    verb: "asks",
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
