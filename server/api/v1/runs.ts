import * as z from "zod";
import { cancel } from "../../../core/commands/cancel.ts";
import { readOverview } from "../../../core/views/overview.ts";
import {
  readRun,
  readRunDetail,
  readRunPage,
  readStepCause,
  readSummaryPage,
  type RunSearch,
} from "../../../core/views/runs.ts";
import { CauseQuery, RunQuery } from "../../../protocol/requests/runs.ts";
import { type Call, route } from "../../http/route.ts";
import { streamObject } from "../../http/streams.ts";

export const v1RunRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs",
    summary: "List runs, most recently updated first",
    scope: "read",
    query: RunQuery,
    reply: (replies) => replies.RunPage,
    handle: async (call) => streamObject(await readRunPage(call.core, searchOf(call)), "runs"),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run",
    summary: "Read a run with its attempts, timers and waits",
    scope: "read",
    reply: (replies) => replies.RunDetail,
    handle: async ({ core, params }) =>
      streamObject(await readRunDetail(core, params.run), "attempts"),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/cause",
    summary: "Trace a step's input back through the steps that it came from",
    scope: "read",
    query: CauseQuery,
    reply: (replies) => replies.StepCause,
    handle: ({ core, params, query }) =>
      readStepCause(core, params.run, query.step, query.max_depth),
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/cancel",
    summary: "Cancel a run and its descendants",
    scope: "execute",
    reply: (replies) => replies.Run,
    async handle({ core, params }) {
      await cancel(core, params.run);
      return readRun(core, params.run);
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/run-summaries",
    summary: "List runs without their payloads, each with its present, and count them by status",
    scope: "read",
    query: RunQuery,
    reply: (replies) => replies.SummaryPage,
    handle: (call) => readSummaryPage(call.core, searchOf(call)),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/overview",
    summary: "Read a run with its present, and the first of its timers, waits, agents and children",
    scope: "read",
    reply: (replies) => replies.Overview,
    handle: ({ core, params }) => readOverview(core, params.run),
  }),
];

function searchOf(
  { caller, query, request }: Call<string, unknown, z.infer<typeof RunQuery>>,
): RunSearch {
  return {
    project: caller.project(query.project),
    status: query.status,
    definitionId: query.definition_id,
    after: query.cursor,
    text: query.q,
    shortId: query.short_id,
    limit: query.limit,
    signal: request.signal,
  };
}
