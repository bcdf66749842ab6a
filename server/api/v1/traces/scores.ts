import * as z from "zod";
import { optional } from "../../../../core/base/validation.ts";
import { addScore, scoreTraces } from "../../../../core/commands/traces.ts";
import { listScorers, listScores } from "../../../../core/views/traces.ts";
import { Score } from "../../../../protocol/replies/traces.ts";
import { SentScore, TimeUs, TraceId } from "../../../../protocol/requests/traces.ts";
import { pageLimit, route } from "../../../http/route.ts";
import { PayloadObject } from "../../../../protocol/replies/fields.ts";
import { InProject } from "../../fields.ts";
import { Amount, Cursor } from "./fields.ts";

const MAX_TRACES_SCORED = 1000;

export const scoreRoutes = [
  route({
    method: "POST",
    path: "/v1/api/scores",
    summary: "Give a trace a score",
    scope: "write",
    body: SentScore,
    reply: (replies) => replies.Score,
    handle({ core, caller, body }) {
      const project = caller.project(body.project ?? body.correlation?.project);
      return addScore(core, { ...body, project });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/scores",
    summary: "List scores, newest first",
    scope: "read",
    query: z.object({
      ...InProject,
      trace_id: TraceId.optional(),
      scorer_id: z.string().optional(),
      source: Score.shape.source.optional(),
      experiment_id: z.string().optional(),
      min_value: Amount,
      max_value: Amount,
      from: TimeUs.optional(),
      to: TimeUs.optional(),
      limit: pageLimit(50, 500),
      cursor: Cursor.optional(),
    }),
    reply: (replies) => replies.ScorePage,
    handle({ core, caller, query }) {
      const { trace_id: traceId, scorer_id: scorerId, cursor: after, limit } = query;
      const project = caller.project(query.project);
      return listScores(core, {
        ...{ project, traceId, scorerId, after, limit },
        source: query.source,
        experimentId: query.experiment_id,
        minValue: query.min_value,
        maxValue: query.max_value,
        fromMs: query.from && Math.floor(query.from / 1000),
        toMs: query.to && Math.floor(query.to / 1000),
      });
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/score",
    summary: "Run built-in scorers over stored traces",
    scope: "write",
    body: z.object({
      ...InProject,
      trace_ids: z.array(TraceId).min(1, "must not be empty").max(MAX_TRACES_SCORED),
      scorers: z.array(z.string()).min(1, "must not be empty"),
      config: optional(PayloadObject),
      dry_run: optional(z.boolean()),
    }),
    reply: (replies) => replies.Scoring,
    handle({ core, caller, body }) {
      const project = caller.project(body.project);
      return scoreTraces(core, {
        project,
        traceIds: body.trace_ids,
        scorerIds: body.scorers,
        config: body.config ?? {},
        isDryRun: body.dry_run ?? false,
      });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/scorers",
    summary: "List the built-in scorers",
    scope: "read",
    reply: (replies) => replies.Scorer.array(),
    handle: listScorers,
  }),
];
