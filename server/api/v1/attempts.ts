import { basename } from "node:path";
import * as z from "zod";
import { getOutputFile, readAttempt, readAttemptPage } from "../../../core/views/attempts.ts";
import { readGroupPage } from "../../../core/views/groups.ts";
import { fileResponse } from "../../http/file_response.ts";
import { pageLimit, route } from "../../http/route.ts";
import { RangeQuery } from "../fields.ts";

export const attemptRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs/:run/attempts",
    summary: "Page through a run's attempts in either direction, without their payloads",
    scope: "read",
    query: z.object({
      ...RangeQuery,
      failed: z.stringbool().describe("Leaves out those that were only cut off").optional(),
      prefix: z.string().optional(),
      q: z.string().max(200).describe("Words of a step's key or of its name").optional(),
      step: z.string().describe("A step's key, in place of a search").optional(),
      agent: z.string().describe("The step that this agent is at, in place of a search").optional(),
      ids: z.string().regex(/^\d{1,15}(,\d{1,15})*$/, "must be ids with commas between").optional(),
    }),
    reply: (replies) => replies.AttemptPage,
    handle({ core, params, query }) {
      return readAttemptPage(core, params.run, query, {
        ids: query.ids?.split(",").map(Number),
        stepKey: query.step,
        agentId: query.agent,
        isErrorsOnly: query.failed,
        prefix: query.prefix,
        search: query.q,
      });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/groups",
    summary:
      "List a run's agents or fan-outs with their status, counts and cost, failed ones first",
    scope: "read",
    query: z.object({ q: z.string().max(200).optional(), limit: pageLimit(200, 1000) }),
    reply: (replies) => replies.GroupPage,
    handle: ({ core, params, query }) => readGroupPage(core, params.run, query.limit, query.q),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/attempts/:id",
    summary: "Read an attempt, with the tail of its output while it runs or if it was cut off",
    scope: "read",
    reply: (replies) => replies.AttemptDetail,
    handle: ({ core, params }) => readAttempt(core, params.run, params.id),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/attempts/:id/output",
    summary: "Download all that a script or an agent CLI printed",
    scope: "read",
    reply: "text/plain",
    async handle({ core, params, request }) {
      const path = await getOutputFile(core, params.run, params.id);
      return fileResponse(request, await Deno.open(path), {
        name: basename(path),
        contentType: "text/plain; charset=utf-8",
      });
    },
  }),
];
