import { basename } from "node:path";
import { getOutputFile, readAttempt, readAttemptPage } from "../../../core/views/attempts.ts";
import { readGroupPage } from "../../../core/views/groups.ts";
import { AttemptQuery, GroupQuery } from "../../../protocol/requests/console.ts";
import { fileResponse } from "../../http/file_response.ts";
import { route } from "../../http/route.ts";

export const attemptRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs/:run/attempts",
    summary: "Page through a run's attempts in either direction, without their payloads",
    scope: "read",
    query: AttemptQuery,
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
    query: GroupQuery,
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
