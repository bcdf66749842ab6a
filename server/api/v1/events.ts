import * as z from "zod";
import { Label, Name, optional, OptionalName } from "../../../core/base/validation.ts";
import { publishEvent, signalRun } from "../../../core/commands/signals.ts";
import { route } from "../../http/route.ts";
import { InProject, Payload } from "../../wire/fields.ts";
import { runIdOf } from "./runs.ts";

const Sent = { event: Name, payload: Payload, event_id: OptionalName };

export const eventRoutes = [
  route({
    method: "POST",
    path: "/v1/api/events",
    summary: "Deliver an event to a run that waits for it, or park it for one",
    scope: "execute",
    body: z.object({ ...InProject, ...Sent, key: Label }),
    reply: (replies) => replies.Receipt,
    handle: ({ core, caller, body: { project, key, event, payload, event_id: eventId } }) =>
      publishEvent(core, caller.project(project), key, { event, payload, eventId }),
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/signal",
    summary: "Deliver an event to one run's open wait, or answer its ask by naming the ask's id",
    scope: "execute",
    body: z.object({
      ...Sent,
      key: optional(z.string()),
      step_key: optional(z.string()),
      choice: optional(z.string()),
    }),
    reply: (replies) => replies.Receipt,
    async handle(call) {
      const { step_key: stepKey, event_id: eventId, ...sent } = call.body;
      return signalRun(call.core, await runIdOf(call), { ...sent, stepKey, eventId });
    },
  }),
];
