// What reaches runs from outside: events, signals, answers and messages.

import { publishEvent, signalRun, tell } from "../../../core/commands/signals.ts";
import {
  listResolvedAsks,
  readAskPage,
  readOpenAsk,
  readResolvedAsk,
  readRunAsks,
} from "../../../core/views/asks.ts";
import {
  AskQuery,
  EventBody,
  RunAsksQuery,
  SignalBody,
  TellBody,
} from "../../../protocol/requests/waits.ts";
import { ANSWER_BODIES, answerFromRequest } from "../../http/ask_requests.ts";
import { route } from "../../http/route.ts";
import { streamObject } from "../../http/streams.ts";

export const waitRoutes = [
  route({
    method: "POST",
    path: "/v1/api/events",
    summary: "Deliver an event to a run that waits for it, or park it for one",
    scope: "execute",
    body: EventBody,
    reply: (replies) => replies.Receipt,
    handle: ({ core, caller, body: { project, key, event, payload, event_id: eventId } }) =>
      publishEvent(core, caller.project(project), key, { event, payload, eventId }, caller.actor),
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/signal",
    summary: "Deliver an event to one run's open wait, or answer its ask by naming the ask's id",
    scope: "answer",
    body: SignalBody,
    reply: (replies) => replies.Receipt,
    handle: ({ core, caller, params, body: { step_key: stepKey, event_id: eventId, ...sent } }) =>
      signalRun(
        core,
        params.run,
        { ...sent, stepKey, eventId },
        caller.actor,
        (project) => caller.within("execute").project(project),
      ),
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/tell",
    summary: "Tell an agent something, in its running turn or else in its next",
    scope: "execute",
    body: TellBody,
    reply: (replies) => replies.Told,
    handle: ({ core, caller, params, body }) => tell(core, params.run, body, caller.actor),
  }),
  route({
    method: "GET",
    path: "/v1/api/asks",
    summary: "List the open asks of all runs, nearest deadline first",
    scope: "read",
    query: AskQuery,
    reply: (replies) => replies.AskPage,
    async handle({ core, caller, query }) {
      const project = caller.project(query.project);
      return streamObject(
        await readAskPage(core, {
          ...query,
          project,
          person: query.for_me ? caller.actor : undefined,
        }),
        "asks",
      );
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/asks",
    summary: "List the open asks of a run and its children, or wait until they change",
    scope: "read",
    query: RunAsksQuery,
    reply: (replies) => replies.RunAsks,
    handle: ({ core, params, query, signal }) =>
      readRunAsks(core, params.run, query.version, { waitMs: query.wait_ms, signal }),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/closed-asks",
    summary: "List a run's asks that were answered or timed out, oldest first",
    scope: "read",
    reply: (replies) => replies.Resolved.array(),
    handle: ({ core, params }) => listResolvedAsks(core, params.run),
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
    method: "POST",
    path: "/v1/api/runs/:run/asks/:ask",
    summary: "Answer an ask, as JSON or as a multipart form with files",
    scope: "answer",
    rawBodies: ANSWER_BODIES,
    reply: (replies) => replies.Answered,
    handle: (call) => answerFromRequest(call, call.params.run, call.params.ask),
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
