import { addScore, scoreTraces } from "../../../../core/commands/traces.ts";
import { listScorers, listScores } from "../../../../core/views/traces.ts";
import { ScoreQuery, ScoringBody } from "../../../../protocol/requests/trace_queries.ts";
import { SentScore } from "../../../../protocol/requests/traces.ts";
import { route } from "../../../http/route.ts";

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
    query: ScoreQuery,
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
    body: ScoringBody,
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
