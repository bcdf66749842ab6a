import { listTraces, readTrace } from "../../../../core/views/traces.ts";
import { TraceDetailQuery, TraceQuery } from "../../../../protocol/requests/trace_queries.ts";
import { route } from "../../../http/route.ts";
import { streamObject } from "../../../http/streams.ts";

export const traceRoutes = [
  route({
    method: "GET",
    path: "/v1/api/traces",
    summary: "List traces, by default the newest first",
    scope: "read",
    query: TraceQuery,
    reply: (replies) => replies.TracePage,
    handle({ core, caller, query, request }) {
      const { status, kind, name, model, environment, tags, sort, order, limit } = query;
      const scored = query.has_score;
      return listTraces(core, {
        ...{ status, kind, name, model, environment, tags, sort, order, limit },
        project: caller.project(query.project),
        words: query.q,
        sessionId: query.session_id,
        userId: query.user_id,
        threadId: query.thread_id,
        fromUs: query.from,
        toUs: query.to,
        minDurationMs: query.min_duration_ms,
        maxDurationMs: query.max_duration_ms,
        minCostUsd: query.min_cost,
        maxCostUsd: query.max_cost,
        minTokens: query.min_tokens,
        isScored: scored === undefined ? undefined : scored !== "false",
        scorerId: scored === "true" || scored === "false" ? undefined : scored,
        scoreBelow: query.score_below,
        scoreAbove: query.score_above,
        after: query.cursor,
      }, request.signal);
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/traces/:traceId",
    summary: "Read a trace with its spans, and with include=scores its scores",
    scope: "read",
    query: TraceDetailQuery,
    reply: (replies) => replies.TraceDetail,
    async handle({ core, caller, query, params }) {
      const key = { project: caller.project(query.project), traceId: params.traceId.toLowerCase() };
      const withScores = query.include?.some((name) => name === "scores" || name === "all");
      return streamObject(await readTrace(core, key, withScores ?? false), "spans");
    },
  }),
];
