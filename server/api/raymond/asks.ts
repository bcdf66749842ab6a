import { listAskFiles, listOpenAsks, listResolvedAsks } from "../../../core/views/asks.ts";
import { FileQuery } from "../../../protocol/requests/waits.ts";
import { ANSWER_BODIES, answerFromRequest, askFileResponse } from "../../http/ask_requests.ts";
import { route } from "../../http/route.ts";

export const askRoutes = [
  route({
    method: "GET",
    path: "/runs/:id/pending-asks",
    summary: "List a run's open asks, oldest first",
    scope: "read",
    reply: (replies) => replies.Ask.array(),
    handle: ({ core, params }) => listOpenAsks(core, params.id),
  }),
  route({
    method: "GET",
    path: "/runs/:id/resolved-inputs",
    summary: "List a run's asks that were answered or timed out, oldest first",
    scope: "read",
    reply: (replies) => replies.Resolved.array(),
    handle: ({ core, params }) => listResolvedAsks(core, params.id),
  }),
  route({
    method: "POST",
    path: "/runs/:id/asks/:askId",
    summary: "Answer an ask, as JSON or as a multipart form with files",
    scope: "answer",
    rawBodies: ANSWER_BODIES,
    reply: (replies) => replies.Answered,
    handle: (call) => answerFromRequest(call, call.params.id, call.params.askId),
  }),
  route({
    method: "GET",
    path: "/runs/:id/asks/:askId/files",
    summary: "List the files that an ask shows, then those that came with its answer",
    scope: "read",
    reply: (replies) => replies.File.array(),
    handle: ({ core, params }) => listAskFiles(core, params.id, params.askId),
  }),
  route({
    method: "GET",
    path: "/runs/:id/asks/:askId/files/:path{.+}",
    summary: "Download one of an ask's files, or a range of it",
    scope: "read",
    query: FileQuery,
    reply: "application/octet-stream",
    handle: (call) => askFileResponse(call, call.params.id, call.params.askId),
  }),
];
