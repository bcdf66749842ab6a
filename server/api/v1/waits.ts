// What runs wait for: events, signals and asks.

import * as z from "zod";
import { Label, Name, optional, OptionalName } from "../../../core/base/validation.ts";
import { publishEvent, signalRun } from "../../../core/commands/signals.ts";
import { readAskPage, readOpenAsk, readResolvedAsk } from "../../../core/views/asks.ts";
import { pageLimit, route } from "../../http/route.ts";
import { streamObject } from "../../http/streams.ts";
import { InProject, Payload } from "../fields.ts";

const Sent = { event: Name, payload: Payload, event_id: OptionalName };

export const waitRoutes = [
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
    handle: ({ core, params, body: { step_key: stepKey, event_id: eventId, ...sent } }) =>
      signalRun(core, params.run, { ...sent, stepKey, eventId }),
  }),
  route({
    method: "GET",
    path: "/v1/api/asks",
    summary: "List the open asks of all runs, nearest deadline first",
    scope: "read",
    query: z.object({
      ...InProject,
      limit: pageLimit(50, 200),
      cursor: z.string().regex(/^\d{1,16}\.\d{1,15}$/, "is not one that a page gave").default(
        "0.0",
      ),
    }),
    reply: (replies) => replies.AskPage,
    async handle({ core, caller, query }) {
      const project = caller.project(query.project);
      return streamObject(await readAskPage(core, { ...query, project }), "asks");
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/asks/:ask",
    summary: "Read an open ask",
    scope: "read",
    reply: (replies) => replies.InboxAsk,
    handle: ({ core, params }) => readOpenAsk(core, params.run, params.ask),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/asks/:ask/outcome",
    summary: "Read the answer that an ask got, or that it timed out",
    scope: "read",
    reply: (replies) => replies.Resolved,
    handle: ({ core, params }) => readResolvedAsk(core, params.run, params.ask),
  }),
];
