import * as z from "zod";
import { optional, parseOrRefuse } from "../../../core/base/validation.ts";
import {
  answerAsk,
  askOf,
  openAsks,
  pendingAsk,
  settledAsks,
} from "../../../core/engine/asks/asks.ts";
import { answerText } from "../../../core/engine/asks/choices.ts";
import { answerWithFiles } from "../../../core/engine/asks/uploads.ts";
import { getStateRun } from "../../../core/views/state_run.ts";
import { readChunks, readJson } from "../../http/body.ts";
import { route } from "../../http/route.ts";
import { askToWire, settledAskToWire } from "./wire/ask.ts";

const Answer = z.object({ choice: optional(z.string()), response: optional(z.string()) });

export const askRoutes = [
  route({
    method: "GET",
    path: "/runs/:id/pending-asks",
    summary: "List a run's open asks, oldest first",
    scope: "read",
    reply: (replies) => replies.Ask.array(),
    handle({ daemon: { runtime: { engine: { store } }, uploadCaps }, params }) {
      return openAsks(store, getStateRun(store, params.id).id).map((ask) =>
        askToWire(ask, uploadCaps)
      );
    },
  }),
  route({
    method: "GET",
    path: "/runs/:id/resolved-inputs",
    summary: "List a run's asks that were answered or timed out, oldest first",
    scope: "read",
    reply: (replies) => replies.Resolved.array(),
    handle({ daemon: { runtime: { engine: { store } } }, params }) {
      return settledAsks(store, getStateRun(store, params.id).id).map(settledAskToWire);
    },
  }),
  route({
    method: "POST",
    path: "/runs/:id/asks/:askId",
    summary: "Answer an ask, as JSON or as a multipart form with files",
    scope: "execute",
    readsItself: { "application/json": Answer, "multipart/form-data": Answer.catchall(z.file()) },
    reply: (replies) => replies.Answered,
    async handle({ daemon, request, params: { id, askId } }) {
      const { runtime: { engine }, patience, uploadCaps } = daemon;
      const { store, clock } = engine;
      const ask = askOf(store, pendingAsk(store, getStateRun(store, id).id, askId, clock.nowMs()));
      const contentType = request.headers.get("content-type") ?? "";
      if (/^multipart\//i.test(contentType)) {
        const declaredBytes = Number(request.headers.get("content-length"));
        await answerWithFiles(engine, ask, {
          contentType,
          declaredBytes,
          body: readChunks(request, patience),
        }, uploadCaps);
      } else {
        const answer = answerText(ask, parseOrRefuse(Answer, await readJson(request, patience)));
        await engine.command((tx) => answerAsk(tx, id, askId, answer));
      }
      return { run_id: id, ask_id: askId, status: "resumed" as const };
    },
  }),
];
