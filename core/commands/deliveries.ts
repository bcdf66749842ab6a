// Taking in what is posted to a webhook. `core/services/dispatcher.ts` then acts on it.

import { Buffer } from "node:buffer";
import type * as Reply from "../../protocol/replies/mod.ts";
import { explain, RaylineError } from "../base/errors.ts";
import { yieldIfLarge, yieldToEventLoop } from "../base/event_loop.ts";
import { render } from "../base/expressions/path.ts";
import { sha256 } from "../base/ids.ts";
import { isStorable, type Json, textOf } from "../base/json.ts";
import { MAX_NAME_CHARS, MiB } from "../base/limits.ts";
import { type Content, isKeptHeader, readerOf, type Webhook } from "../base/webhooks/webhook.ts";
import type { Core } from "../core.ts";
import type { Engine, Tx } from "../engine/engine.ts";
import { type Posted, type SenderReply, SENDERS } from "../base/webhooks/senders.ts";
import type { Delivery } from "../store/deliveries.ts";
import { getDelivery, readDelivery } from "../views/deliveries.ts";
import { longPoll } from "../views/long_poll.ts";

/** For how long the same body counts as a repeat, where the sender gives no id. */
const SAME_BODY_MS = 5 * 60_000;
/** How long a retry waits to tell what came of it. */
const RETRY_WAIT_MS = 10_000;
const LOG_REFUSALS_EVERY_MS = 60_000;
/** How much of a delivery one commit stores. */
const PART_BYTES = MiB;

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
  const pace = () => yieldIfLarge(posted.bytes.length);
  await pace();
  sender.verify(posted, webhook.secret, core.clock.nowMs());
  await pace();
  const body = await parse(posted.bytes);
  const kept = Object.entries(posted.headers).filter(([name]) => isKeptHeader(name));
  const content: Content = {
    headers: Object.fromEntries(kept) as Content["headers"],
    body: sender.withoutSecrets?.(body) ?? body,
  };
  const identity = sender.identityOf(content);
  await pace();
  const digest = sha256(`${webhook.name}:${identity ?? sha256(posted.bytes)}`).slice(0, 32);
  const userId = webhook.userId === undefined
    ? sender.userOf?.(content)
    : textOf(render(webhook.userId, readerOf(content)));
  await pace();
  const json = Buffer.from(JSON.stringify(content));
  await pace();

  function take(tx: Tx, saveContent: SaveContent): Reply.DeliveryReceipt {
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
    saveContent(id);
    announcePending(tx);
    return { outcome: "stored", delivery_id: id };
  }
  const { engine } = core.runtime;
  // A repeat is seldom stored, so nothing of it is written ahead.
  const isInParts = json.length > PART_BYTES &&
    !engine.store.deliveries.lastWithDigest.get({ digest });
  const receipt = await (isInParts ? takeInParts : takeAtOnce)(engine, json, take);
  return sender.replyTo?.(content) ?? { receipt };
}

type SaveContent = (deliveryId: number) => void;
type Take = (tx: Tx, saveContent: SaveContent) => Reply.DeliveryReceipt;

function takeAtOnce(engine: Engine, bytes: Uint8Array, take: Take): Promise<Reply.DeliveryReceipt> {
  return engine.command((tx) =>
    take(tx, (deliveryId) => {
      const { addContent, addPart } = tx.store.deliveries;
      addPart.run({ contentId: addContent.insert({ deliveryId }), bytes });
    })
  );
}

/** The content is written first, a part in each commit. It is nobody's until the last one. */
async function takeInParts(
  { store, command }: Engine,
  json: Uint8Array,
  take: Take,
): Promise<Reply.DeliveryReceipt> {
  const { addContent, addPart, ownContent, deleteUnownedContent } = store.deliveries;
  const id = await command(() => addContent.insert({}));
  let receipt: Reply.DeliveryReceipt | undefined;
  try {
    for (let at = 0; at < json.length; at += PART_BYTES) {
      await command(() =>
        addPart.run({ contentId: id, bytes: json.subarray(at, at + PART_BYTES) })
      );
      await yieldToEventLoop();
    }
    receipt = await command((tx) => take(tx, (deliveryId) => ownContent.run({ id, deliveryId })));
    return receipt;
  } finally {
    if (receipt?.outcome !== "stored") store.commitDeletion(() => deleteUnownedContent.run({ id }));
  }
}

/** Call at start-up, before any request. Their senders were never told that they had arrived. */
export function dropInterruptedDeliveries({ store }: Engine): void {
  store.commitDeletion(() => store.deliveries.deleteUnownedContent.run({}));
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
