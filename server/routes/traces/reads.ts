import * as z from "zod";
import { SPAN_STATUSES } from "../../../core/store/traces/spans.ts";
import { TimeUs } from "../../../core/traces/items.ts";
import { listTraces, readTrace } from "../../../core/traces/reading.ts";
import { scorePage } from "../../../core/traces/scores.ts";
import { pageLimit, route } from "../../route.ts";
import { jsonArray, jsonStream } from "../../streams.ts";
import { InProject } from "../../wire/fields.ts";
import { Cursor, pageOf } from "./shared.ts";

const MAX_SCORES_INCLUDED = 1000;

const Text = z.string().optional();
const Amount = z.coerce.number("must be a number").optional();

export const readRoutes = [
  route({
    method: "GET",
    path: "/v1/api/traces",
    summary: "List traces, by default the newest first",
    scope: "read",
    query: z.object({
      ...InProject,
      q: z.string().max(1024).optional(),
      status: z.enum(SPAN_STATUSES).optional(),
      kind: Text,
      name: Text,
      model: Text,
      session_id: Text,
      user_id: Text,
      from: TimeUs.optional(),
      to: TimeUs.optional(),
      min_cost: Amount,
      has_score: Text.meta({ description: "true, false, or the id of a scorer" }),
      score_below: Amount,
      sort: z.enum(["start_time", "duration", "cost", "tokens"]).default("start_time"),
      order: z.enum(["asc", "desc"]).default("desc"),
      limit: pageLimit(50, 500),
      cursor: Cursor.optional(),
    }),
    reply: "TracePage",
    async handle({ daemon: { tracing }, caller, query }) {
      const project = caller.project(query.project);
      const { status, kind, name, model, sort, order, limit, has_score: scored } = query;
      await tracing.catchUp();
      const rows = await listTraces(tracing.pipeline, {
        ...{ project, status, kind, name, model, sort, order },
        words: query.q,
        sessionId: query.session_id,
        userId: query.user_id,
        fromUs: query.from,
        toUs: query.to,
        minCostUsd: query.min_cost,
        isScored: scored === undefined ? undefined : scored !== "false",
        scorerId: scored === "true" || scored === "false" ? undefined : scored,
        scoreBelow: query.score_below,
        after: query.cursor,
        limit: limit + 1,
      });
      const { items, page } = pageOf(rows, limit);
      return { traces: items, page };
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/traces/:traceId",
    summary: "Read a trace with its spans, and with include=scores its scores",
    scope: "read",
    query: z.object({ ...InProject, include: Text }),
    reply: "TraceDetail",
    async handle({ daemon: { tracing }, caller, query, params }) {
      const key = { project: caller.project(query.project), traceId: params.traceId.toLowerCase() };
      await tracing.catchUp();
      const { trace, spans } = readTrace(tracing.pipeline, key);
      const scores = query.include?.split(",").includes("scores")
        ? tracing.read((store) => scorePage(store, { ...key, limit: MAX_SCORES_INCLUDED }))
        : undefined;
      const head = JSON.stringify({ trace, scores: scores?.map(({ body }) => body) });
      return jsonStream(jsonArray(spans, `${head.slice(0, -1)},"spans":`, "}"));
    },
  }),
];
