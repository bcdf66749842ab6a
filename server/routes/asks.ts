import * as z from "zod";
import { rfc3339 } from "../../core/clock.ts";
import { answerAsk, type OpenAsk, openAsks } from "../../core/states/asks.ts";
import { route } from "../route.ts";
import { getStateRun } from "../wire/state_run.ts";

export const askRoutes = [
  route({
    method: "GET",
    path: "/runs/:id/pending-asks",
    summary: "List a run's open asks, oldest first",
    scope: "read",
    reply: "Ask[]",
    handle({ daemon: { runtime: { engine: { store } } }, params }) {
      return openAsks(store, getStateRun(store, params.id).id).map(toWire);
    },
  }),
  route({
    method: "POST",
    path: "/runs/:id/asks/:askId",
    summary: "Answer an ask",
    scope: "execute",
    reply: "Answered",
    body: z.object({ response: z.string().nullish() }),
    async handle({ daemon, params: { id, askId }, body }) {
      await daemon.runtime.engine.command((tx) =>
        answerAsk(tx, getStateRun(tx.store, id).id, askId, body.response ?? "")
      );
      return { run_id: id, ask_id: askId, status: "resumed" };
    },
  }),
];

function toWire(ask: OpenAsk) {
  return {
    run_id: ask.runId,
    ask_id: ask.id,
    agent_id: ask.agentId,
    prompt: ask.question,
    created_at: rfc3339(ask.createdMs),
    timeout_at: rfc3339(ask.expiresMs),
  };
}
