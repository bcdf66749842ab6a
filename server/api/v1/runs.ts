import * as z from "zod";
import { SHORT_ID_CHARS } from "../../../core/base/short_id.ts";
import { Name } from "../../../core/base/validation.ts";
import { cancel } from "../../../core/commands/cancel.ts";
import type { RunSearch } from "../../../core/views/run_search.ts";
import {
  findRun,
  MAX_CAUSE_DEPTH,
  readRun,
  readRunDetail,
  readRunPage,
  readStepCause,
  RUN_STATUSES,
  runNotFound,
} from "../../../core/views/runs.ts";
import { type Call, pageLimit, route } from "../../http/route.ts";
import { streamObject } from "../../http/streams.ts";
import { InProject } from "../../wire/fields.ts";

const Cursor = z.string().regex(/^\d{1,15}\.[\w-]+$/, "is not one that a page gave").transform(
  (text) => {
    const [updatedMs, id = ""] = text.split(".");
    return { updatedMs: Number(updatedMs), id };
  },
);

export const RunQuery = z.object({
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
    handle: async (call) =>
      streamObject(await readRunDetail(call.core, await runIdOf(call)), "attempts"),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/cause",
    summary: "Trace a step's input back through the steps that it came from",
    scope: "read",
    query: z.object({ step: Name, max_depth: pageLimit(MAX_CAUSE_DEPTH, MAX_CAUSE_DEPTH) }),
    reply: (replies) => replies.StepCause,
    handle: async (call) =>
      readStepCause(call.core, await runIdOf(call), call.query.step, call.query.max_depth),
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/cancel",
    summary: "Cancel a run and its descendants",
    scope: "execute",
    reply: (replies) => replies.Run,
    async handle(call) {
      await cancel(call.core, await runIdOf(call));
      return readRun(call.core, call.params.run);
    },
  }),
];

/** The id that the path names, if there is such a run and the caller reaches its project. */
export async function runIdOf({ core, caller, params }: Call<":run">): Promise<string> {
  const run = await findRun(core, params.run);
  if (!run) throw runNotFound(params.run);
  caller.project(run.project);
  return params.run;
}

export function searchOf(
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
