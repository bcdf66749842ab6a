import * as z from "zod";
import { publish, type Receipt, signal } from "../../../core/engine/events.ts";
import { Label, Name, optional, OptionalName } from "../../../core/base/validation.ts";
import { textOf } from "../../../core/base/json.ts";
import { findAsk } from "../../../core/engine/asks/asks.ts";
import { answerText } from "../../../core/engine/asks/choices.ts";
import { route } from "../../http/route.ts";
import { InProject, Payload } from "../../wire/fields.ts";
import { runOf } from "./runs.ts";

const Sent = { event: Name, payload: Payload, event_id: OptionalName };

export const eventRoutes = [
  route({
    method: "POST",
    path: "/v1/api/events",
    summary: "Deliver an event to a run that waits for it, or park it for one",
    scope: "execute",
    body: z.object({ ...InProject, ...Sent, key: Label }),
    reply: (replies) => replies.Receipt,
    handle({ daemon, caller, body: { project: named, key, event, payload, event_id: eventId } }) {
      const project = caller.project(named);
      return daemon.runtime.engine.command((tx) =>
        toWire(publish(tx, project, key, { event, payload, eventId }))
      );
    },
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
    handle(call) {
      const { event, choice, key, step_key: stepKey, event_id: eventId } = call.body;
      return call.daemon.runtime.engine.command((tx) => {
        const run = runOf(call);
        const payload = choice === undefined ? call.body.payload : answerText(
          findAsk(tx.store, run.id, event) ?? {},
          { choice, response: textOf(call.body.payload) },
        );
        return toWire(signal(tx, run, { event, payload, eventId, key, stepKey }));
      });
    },
  }),
];

function toWire({ outcome, eventId }: Receipt) {
  return { outcome, event_id: eventId };
}
