import * as z from "zod";
import { SENDER_NAMES } from "../../core/base/webhooks/webhook.ts";
import { Data, DeliveryStatus, Page, Text, Time } from "../fields.ts";

const Target = { kind: z.enum(["workflow", "event"]), target: z.string() };

export const Webhook = z.object({
  name: z.string(),
  verify: z.enum(SENDER_NAMES),
  path: z.string(),
  rules: z.array(z.object({ when: Text, ...Target })),
  /** The requests that were not taken, since the daemon started. */
  refused: z.object({ count: z.int(), last_at: Time, last_reason: z.string() }).optional(),
});
export type Webhook = z.infer<typeof Webhook>;

export const DeliveryReceipt = z.object({
  outcome: z.enum(["stored", "duplicate"]),
  /** Unset for a repeat of a delivery that has since been deleted. */
  delivery_id: z.int().optional(),
});
export type DeliveryReceipt = z.infer<typeof DeliveryReceipt>;

export const Delivery = z.object({
  delivery_id: z.int(),
  project: z.string(),
  webhook: z.string(),
  type: Text,
  user_id: Text,
  status: DeliveryStatus,
  reason: Text,
  repeats: z.int(),
  received_at: Time,
  actions: z.array(
    z.object({ ...Target, outcome: z.enum(["started", "delivered", "parked"]), run_id: Text }),
  ),
});
export type Delivery = z.infer<typeof Delivery>;

export const DeliveryDetail = Delivery.extend({
  headers: z.record(z.string(), z.string()),
  body: Data,
});
export type DeliveryDetail = z.infer<typeof DeliveryDetail>;

export const DeliveryPage = z.object({ deliveries: z.array(Delivery), page: Page });
export type DeliveryPage = z.infer<typeof DeliveryPage>;
