import * as z from "zod";
import { parseOrRefuse } from "../../../core/base/validation.ts";
import { answer } from "../../../core/commands/signals.ts";
import {
  listAskFiles,
  listOpenAsks,
  listResolvedAsks,
  readAskFile,
  readOpenAsk,
} from "../../../core/views/asks.ts";
import { AnswerBody, FileQuery } from "../../../protocol/requests/waits.ts";
import { readChunks, readJson } from "../../http/body.ts";
import { fileResponse } from "../../http/file_response.ts";
import { route } from "../../http/route.ts";

/** No type that can carry a script is ever shown in the daemon's origin. */
const SAFE_INLINE = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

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
    scope: "execute",
    rawBodies: {
      "application/json": AnswerBody,
      "multipart/form-data": AnswerBody.catchall(z.file()),
    },
    reply: (replies) => replies.Answered,
    async handle({ core, daemon: { timeouts }, request, params: { id: runId, askId } }) {
      const contentType = request.headers.get("content-type") ?? "";
      if (/^multipart\//i.test(contentType)) {
        const declaredBytes = Number(request.headers.get("content-length"));
        const body = readChunks(request, timeouts);
        return answer(core, runId, askId, { contentType, declaredBytes, body });
      }
      // Report a closed ask before any error in the body.
      await readOpenAsk(core, runId, askId);
      return answer(
        core,
        runId,
        askId,
        parseOrRefuse(AnswerBody, await readJson(request, timeouts)),
      );
    },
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
    async handle({ core, params: { id, askId, path }, query, request }) {
      const { file, name, contentType } = await readAskFile(
        core,
        id,
        askId,
        path,
      );
      const isInline = query.disposition === "inline" && SAFE_INLINE.includes(contentType);
      return fileResponse(request, file, { name, contentType, isInline });
    },
  }),
];
