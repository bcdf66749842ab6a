import * as z from "zod";
import { SHORT_ID_CHARS } from "../../../core/base/short_id.ts";
import { Name } from "../../../core/base/validation.ts";
import { cancel } from "../../../core/commands/cancel.ts";
import { readOverview } from "../../../core/views/overview.ts";
import {
  MAX_CAUSE_DEPTH,
  readRun,
  readRunDetail,
  readRunPage,
  readStepCause,
  readSummaryPage,
  RUN_STATUSES,
  type RunSearch,
} from "../../../core/views/runs.ts";
import { type Call, pageLimit, route } from "../../http/route.ts";
import { streamObject } from "../../http/streams.ts";
import { InProject } from "../fields.ts";

const Cursor = z.string().regex(/^\d{1,15}\.[\w-]+$/, "is not one that a page gave").transform(
  (text) => {
    const [updatedMs, id = ""] = text.split(".");
    return { updatedMs: Number(updatedMs), id };
  },
);

const RunQuery = z.object({
  ...InProject,
  status: z.enum(RUN_STATUSES).optional(),
  definition_id: z.string().optional(),
  q: z.string().max(200).describe("Words that a run's ids, workflow, input or error must hold")
    .optional(),
  short_id: z.string().length(
    SHORT_ID_CHARS,
    `must be the last ${SHORT_ID_CHARS} characters of an id`,
  )
    .optional(),
  limit: pageLimit(50, 500),
  cursor: Cursor.optional(),
});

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
    query: z.object({ step: Name, max_depth: pageLimit(MAX_CAUSE_DEPTH, MAX_CAUSE_DEPTH) }),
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
