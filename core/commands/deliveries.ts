// Taking in what is posted to a webhook. `core/services/dispatcher.ts` then acts on it.

import type * as Reply from "../../protocol/replies/mod.ts";
import { explain, RaylineError } from "../base/errors.ts";
import { pacer } from "../base/event_loop.ts";
import { render } from "../base/expressions/path.ts";
import { sha256 } from "../base/ids.ts";
import { isStorable, type Json, textOf } from "../base/json.ts";
import { MAX_NAME_CHARS } from "../base/limits.ts";
import { type Content, isKeptHeader, readerOf, type Webhook } from "../base/webhooks/webhook.ts";
import type { Core } from "../core.ts";
import type { Tx } from "../engine/engine.ts";
import { type Posted, type SenderReply, SENDERS } from "../base/webhooks/senders.ts";
import type { Delivery } from "../store/deliveries.ts";
import { getDelivery, readDelivery } from "../views/deliveries.ts";
import { longPoll } from "../views/long_poll.ts";

/** For how long the same body counts as a repeat, where the sender gives no id. */
const SAME_BODY_MS = 5 * 60_000;
/** How long a retry waits to tell what came of it. */
const RETRY_WAIT_MS = 10_000;
const LOG_REFUSALS_EVERY_MS = 60_000;

/** Anyone can cause a refusal, so only a webhook's last is kept, and only in memory. */
export interface Refusals {
  count: number;
  atMs: number;
  loggedMs: number;
  reason: string;
}

export function webhookNamed({ webhooks }: Core, name: string): Webhook {
  const webhook = webhooks.find((one) => one.name === name);
  if (webhook) return webhook;
  throw new RaylineError({
    code: "not_found",
    message: `There is no webhook ${JSON.stringify(name)}`,
    hint: "Add a [[webhook]] to .raymond/config.toml, and restart the daemon",
  });
}

/** Resolves once the delivery is on disk. `parse` is only given bytes that have been verified. */
export async function receiveDelivery(
  core: Core,
  webhook: Webhook,
  posted: Posted,
  parse: (bytes: Uint8Array) => Promise<Json>,
): Promise<{ receipt: Reply.DeliveryReceipt } | SenderReply> {
  const sender = SENDERS[webhook.verify];
  const probeReply = sender.answerProbe?.(posted, webhook.secret);
  if (probeReply) return probeReply;
  sender.verify(posted, webhook.secret, core.clock.nowMs());
  // Each pass over a large body takes tens of milliseconds.
  const pace = pacer();
  const body = await parse(posted.bytes);
  await pace();
  const kept = Object.entries(posted.headers).filter(([name]) => isKeptHeader(name));
  const content: Content = {
    headers: Object.fromEntries(kept) as Content["headers"],
    body: sender.withoutSecrets?.(body) ?? body,
  };
  const identity = sender.identityOf(content);
  const digest = sha256(`${webhook.name}:${identity ?? sha256(posted.bytes)}`).slice(0, 32);
  const userId = webhook.userId === undefined
    ? sender.userOf?.(content)
    : textOf(render(webhook.userId, readerOf(content)));
  await pace();
  const receipt = await core.runtime.engine.command((tx): Reply.DeliveryReceipt => {
    const { deliveries } = tx.store;
    const earlier = deliveries.lastWithDigest.get({ digest });
    const isRepeat = identity === undefined
      ? earlier !== undefined && tx.nowMs - earlier.receivedMs < SAME_BODY_MS
      : deliveries.markSeen.count({ digest }) === 0;
    if (isRepeat) {
      if (earlier) deliveries.countRepeat.run(earlier);
      if (earlier && earlier.status !== "acted") queue(tx, earlier);
      tx.announce("deliveries");
      return { outcome: "duplicate", delivery_id: earlier?.id };
    }
    const { id } = deliveries.insert.one({
      project: webhook.project,
      webhook: webhook.name,
      digest,
      type: asLabel(sender.typeOf(content)),
      userId: asLabel(userId),
      receivedMs: tx.nowMs,
    });
    deliveries.insertContent.run({ id, content });
    announcePending(tx);
    return { outcome: "stored", delivery_id: id };
  });
  return sender.replyTo?.(content) ?? { receipt };
}

/** Lets the operator see a wrong secret, which otherwise only the sender would hear of. */
export function noteRefusal({ refusals, clock, log }: Core, name: string, error: unknown): void {
  const { count = 0, loggedMs = -Infinity } = refusals.get(name) ?? {};
  const [atMs, reason] = [clock.nowMs(), explain(error)];
  const isLogged = atMs - loggedMs >= LOG_REFUSALS_EVERY_MS;
  refusals.set(name, { count: count + 1, atMs, reason, loggedMs: isLogged ? atMs : loggedMs });
  if (!isLogged) return;
  const message = `A delivery to ${name} was refused. ${reason}`;
  log({ level: "warn", event: "delivery_refused", message, fields: { webhook: name } });
}

/** Puts it through the rules as they are now. What it has already done is not done again. */
export async function retryDelivery(
  core: Core,
  id: number,
  signal: AbortSignal,
): Promise<Reply.Delivery> {
  const { engine } = core.runtime;
  await engine.command((tx) => {
    const delivery = getDelivery(tx.store, id);
    if (delivery.status !== "acted") return queue(tx, delivery);
    throw new RaylineError({
      code: "conflict",
      message: `Delivery ${id} has already acted`,
      hint: "Retry or fork its run instead",
    });
  });
  const listen = (wake: () => void) => engine.topics.listen("deliveries", wake);
  await longPoll(
    core,
    { listen, waitMs: RETRY_WAIT_MS, signal },
    () => getDelivery(core.store, id).status !== "pending" || undefined,
  );
  return await readDelivery(core, id);
}

function queue(tx: Tx, { id }: Delivery): void {
  tx.store.deliveries.setStatus.run({ id, status: "pending" });
  announcePending(tx);
}

function announcePending(tx: Tx): void {
  tx.announce("delivery_pending");
  tx.announce("deliveries");
}

function asLabel(text: string | undefined): string | undefined {
  return text && text.length <= MAX_NAME_CHARS && isStorable(text) ? text : undefined;
}
