// Tells a webhook when a run needs a person. Each message is written in its run's transaction and
// sent afterwards, oldest first, so a webhook that is down delays no run and loses no message.

import { DAY_MS } from "../base/limits.ts";
import { fetchOutgoing, retryAfterMs } from "../base/outgoing.ts";
import { standardSignature } from "../base/webhooks/standard.ts";
import type { Core } from "../core.ts";
import type { Tx } from "../engine/engine.ts";
import { setTimer } from "../engine/timers.ts";
import type { Notification } from "../store/notifications.ts";
import { holdFailures, isFailure, releaseFailures } from "./failure_bursts.ts";
import { messageFor, type Notice, noticeOf } from "./notices.ts";
import { spendNotice } from "./spend_notices.ts";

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
  /** Whether an ask's message has an `answer_url`. False also ends the links already sent. */
  hasAnswerLinks?: boolean;
}

export interface Notifier extends AsyncDisposable {
  /** For a notice that has no journal row. Journal rows are turned into notices automatically. */
  notify(tx: Tx, runId: string, notice: Notice): void;
}

/** Call before the timer loop starts. `redact` removes secrets from text that a run wrote. */
export function startNotifier(
  { runtime: { engine }, log }: Pick<Core, "runtime" | "log">,
  { url, secret, publicUrl, hasAnswerLinks = true }:
    & Required<Pick<NotifyOptions, "url" | "publicUrl">>
    & NotifyOptions,
  redact: (runId: string, text: string) => string,
): Notifier {
  const { store, clock } = engine;
  const stopped = new AbortController();
  let sending = Promise.resolve();

  function notify(tx: Tx, runId: string, notice: Notice): void {
    const message = messageFor(tx, runId, notice, publicUrl, (text) => redact(runId, text));
    if (!message) return;
    const isHeld = isFailure(notice);
    const fields = { isHeld, runId, messageId: `msg_${tx.random.hex(24)}`, createdMs: tx.nowMs };
    const { id } = store.notifications.insert.one({ ...fields, body: JSON.stringify(message) });
    store.notifications.deleteUpTo.run({ id: id - MAX_BACKLOG });
    if (isHeld) holdFailures(tx);
    else tx.announce("notify");
  }

  engine.beforeCommit.add((tx, entry) => {
    const notice = noticeOf(tx, entry, hasAnswerLinks);
    if (notice) notify(tx, entry.runId, notice);
  });
  engine.spendAlerts.add((tx, alert) => notify(tx, alert.runId, spendNotice(alert)));
  engine.systemTimers.set("notify", (tx) => tx.announce("notify"));
  engine.systemTimers.set("release_failures", (tx) => releaseFailures(tx, publicUrl));
  if (!hasAnswerLinks) {
    sending = engine.commandWithRetry(
      () => store.notifications.deleteLinkSecret.run(),
      stopped.signal,
    )
      .catch(engine.report);
  }

  async function sendAll(): Promise<void> {
    // The timer is set while we back off after a failure.
    for (
      let next;
      !stopped.signal.aborted && !store.timers.systemTimer.get(TIMER) &&
      (next = store.notifications.oldest.get({ isHeld: false }));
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
      headers.set("webhook-signature", standardSignature(secret, messageId, timestamp, body));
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
    if (isSent || shouldDrop) return void store.notifications.delete.run(message);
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
