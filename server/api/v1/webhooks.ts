// Where senders post, and where people see what became of it.

import * as z from "zod";
import {
  noteRefusal,
  receiveDelivery,
  retryDelivery,
  webhookNamed,
} from "../../../core/commands/deliveries.ts";
import {
  listWebhooks,
  readDelivery,
  readDeliveryDetail,
  readDeliveryPage,
} from "../../../core/views/deliveries.ts";
import { DeliveryQuery } from "../../../protocol/requests/deliveries.ts";
import { ProjectQuery } from "../../../protocol/requests/fields.ts";
import { parseDelivery, readUnverified } from "../../http/delivery_body.ts";
import { type Call, route } from "../../http/route.ts";

export const webhookRoutes = [
  route({
    method: "POST",
    path: "/hooks/:name",
    summary: "Take a delivery to a webhook. Its signature stands in for a key",
    scope: "public",
    rawBodies: { "application/json": z.unknown(), "application/x-www-form-urlencoded": z.string() },
    reply: (replies) => replies.DeliveryReceipt,
    async handle({ core, daemon, params, request }) {
      const webhook = webhookNamed(core, params.name);
      try {
        const headers = Object.fromEntries(request.headers);
        const bytes = await readUnverified(request, daemon.timeouts);
        const reply = await receiveDelivery(core, webhook, { headers, bytes }, parseDelivery);
        return "receipt" in reply ? reply.receipt : new Response(reply.text, reply);
      } catch (error) {
        noteRefusal(core, webhook.name, error);
        throw error;
      }
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/webhooks",
    summary: "List the webhooks, each with its rules and its last refusal",
    scope: "read",
    query: ProjectQuery,
    reply: (replies) => replies.Webhook.array(),
    handle: ({ core, caller, query }) => listWebhooks(core, caller.project(query.project)),
  }),
  route({
    method: "GET",
    path: "/v1/api/deliveries",
    summary: "List deliveries to the webhooks, newest first, with what became of each",
    scope: "read",
    query: DeliveryQuery,
    reply: (replies) => replies.DeliveryPage,
    handle: ({ core, caller, query }) =>
      readDeliveryPage(core, { ...query, project: caller.project(query.project) }),
  }),
  route({
    method: "GET",
    path: "/v1/api/deliveries/:delivery",
    summary: "Read a delivery, with its headers and body",
    scope: "read",
    reply: (replies) => replies.DeliveryDetail,
    handle: async (call) => readDeliveryDetail(call.core, await reachableId(call)),
  }),
  route({
    method: "POST",
    path: "/v1/api/deliveries/:delivery/retry",
    summary: "Put a failed or ignored delivery through its webhook's rules again",
    scope: "execute",
    reply: (replies) => replies.Delivery,
    handle: async (call) => retryDelivery(call.core, await reachableId(call), call.signal),
  }),
];

/** The id in the path, if that delivery is in a project that the caller reaches. */
async function reachableId({ core, caller, params }: Call<"/:delivery">): Promise<number> {
  const { project, delivery_id: id } = await readDelivery(core, Number(params.delivery) || 0);
  caller.project(project);
  return id;
}
