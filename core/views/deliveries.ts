// The webhooks, and what became of their deliveries.

import { Buffer } from "node:buffer";
import { DeliveryStatus } from "../../protocol/fields.ts";
import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import { RaylineError } from "../base/errors.ts";
import { yieldIfLarge } from "../base/event_loop.ts";
import { describePredicate } from "../base/expressions/predicate.ts";
import { parseJson } from "../base/json.ts";
import type { Content } from "../base/webhooks/webhook.ts";
import type { Core } from "../core.ts";
import type { Delivery } from "../store/deliveries.ts";
import type { Store } from "../store/store.ts";
import { pageOf } from "./pages.ts";

export async function listWebhooks(core: Core, project: string): Promise<Reply.Webhook[]> {
  return core.webhooks.filter((one) => one.project === project).map(({ name, verify, rules }) => {
    const refused = core.refusals.get(name);
    return {
      name,
      verify,
      path: `/hooks/${name}`,
      rules: rules.map(({ when, kind, target }) => (
        { when: when && describePredicate(when), kind, target }
      )),
      refused: refused &&
        { count: refused.count, last_at: rfc3339(refused.atMs), last_reason: refused.reason },
    };
  });
}

interface DeliveryFilter {
  project: string;
  webhook?: string;
  status?: DeliveryStatus;
  cursor?: number;
  limit: number;
}

export async function readDeliveryPage(
  { store }: Core,
  { project, webhook, status: wanted, cursor = Number.MAX_SAFE_INTEGER, limit }: DeliveryFilter,
): Promise<Reply.DeliveryPage> {
  // A page of each status is read and they are merged, so that two indexes serve every filter.
  const found = (wanted ? [wanted] : DeliveryStatus.options).flatMap((status) => {
    const page = { project, status, beforeId: cursor, limit: limit + 1 };
    return webhook === undefined
      ? store.deliveries.page.all(page)
      : store.deliveries.pageOfWebhook.all({ ...page, webhook });
  }).sort((a, b) => b.id - a.id);
  const { rows, page } = pageOf(found, limit, ({ id }) => String(id));
  return { deliveries: rows.map((row) => deliveryToWire(store, row)), page };
}

export async function readDelivery({ store }: Core, id: number): Promise<Reply.Delivery> {
  return deliveryToWire(store, getDelivery(store, id));
}

export async function readDeliveryDetail(core: Core, id: number): Promise<Reply.DeliveryDetail> {
  const delivery = deliveryToWire(core.store, getDelivery(core.store, id));
  return { ...delivery, ...await readContent(core.store, id) };
}

/** The delivery must exist when this is called. */
export async function readContent(store: Store, id: number): Promise<Content> {
  const parts = store.deliveries.partsOf.all({ id }).map(({ bytes }) => bytes);
  const pace = () => yieldIfLarge(parts.reduce((sum, { length }) => sum + length, 0));
  await pace();
  const text = Buffer.concat(parts).toString();
  await pace();
  const content = parseJson(text) as Content;
  await pace();
  return content;
}

export function getDelivery(store: Store, id: number): Delivery {
  const delivery = store.deliveries.byId.get({ id });
  if (delivery) return delivery;
  throw new RaylineError({
    code: "not_found",
    message: "There is no such delivery",
    hint: "It may have expired, or been deleted with its run",
  });
}

function deliveryToWire(store: Store, delivery: Delivery): Reply.Delivery {
  const { id, project, webhook, type, userId, status, reason, repeats, receivedMs } = delivery;
  return {
    delivery_id: id,
    project,
    webhook,
    type,
    user_id: userId,
    status,
    reason,
    repeats,
    received_at: rfc3339(receivedMs),
    actions: store.deliveries.actionsOf.all({ id }).map(({ kind, target, outcome, runId }) => (
      { kind, target, outcome, run_id: runId }
    )),
  };
}
