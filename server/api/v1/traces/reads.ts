import * as z from "zod";
import { listTraces, readTrace } from "../../../../core/views/traces.ts";
import { Span } from "../../../../protocol/replies/traces.ts";
import { TimeUs } from "../../../../protocol/requests/traces.ts";
import { CommaList } from "../../../http/query.ts";
import { pageLimit, route } from "../../../http/route.ts";
import { streamObject } from "../../../http/streams.ts";
import { InProject } from "../../fields.ts";
import { Amount, Cursor } from "./fields.ts";

const Text = z.string().optional();
/** Of these, only scores are ever stored. The others are mcpd's. */
const EXTRAS = ["all", "scores", "logs", "metrics", "feedback"];
const Include = CommaList.refine(
  (names = []) => names.every((name) => EXTRAS.includes(name)),
  "must be scores or all",
);

export const traceRoutes = [
  route({
    method: "GET",
    path: "/v1/api/traces",
    summary: "List traces, by default the newest first",
    scope: "read",
    query: z.object({
      ...InProject,
      q: z.string().max(1024).optional(),
      status: Span.shape.status.optional(),
      kind: Text,
      name: Text,
      model: Text,
      session_id: Text,
      user_id: Text,
      thread_id: Text,
      environment: Text,
      tags: CommaList,
      from: TimeUs.optional(),
      to: TimeUs.optional(),
      min_duration_ms: Amount,
      max_duration_ms: Amount,
      min_cost: Amount,
      max_cost: Amount,
      min_tokens: Amount,
      has_score: Text.meta({ description: "true, false, or the id of a scorer" }),
      score_below: Amount,
      score_above: Amount,
      sort: z.enum(["start_time", "duration", "cost", "tokens"]).default("start_time"),
      order: z.enum(["asc", "desc"]).default("desc"),
      limit: pageLimit(50, 500),
      cursor: Cursor.optional(),
    }),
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
    query: z.object({ ...InProject, include: Include }),
    reply: (replies) => replies.TraceDetail,
    async handle({ core, caller, query, params }) {
      const key = { project: caller.project(query.project), traceId: params.traceId.toLowerCase() };
      const withScores = query.include?.some((name) => name === "scores" || name === "all");
      return streamObject(await readTrace(core, key, withScores ?? false), "spans");
    },
  }),
];
