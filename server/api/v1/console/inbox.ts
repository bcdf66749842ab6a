import * as z from "zod";
import { readAskPage, readOpenAsk, readResolvedAsk } from "../../../../core/views/asks.ts";
import { pageLimit, route } from "../../../http/route.ts";
import { streamObject } from "../../../http/streams.ts";
import { InProject } from "../../../wire/fields.ts";
import { runIdOf } from "../runs.ts";

export const inboxRoutes = [
  route({
    method: "GET",
    path: "/v1/api/asks",
    summary: "List the open asks of all runs, nearest deadline first",
    scope: "read",
    query: z.object({
      ...InProject,
      limit: pageLimit(50, 200),
      cursor: z.string().regex(/^\d{1,16}\.\d{1,15}$/, "is not one that a page gave").default(
        "0.0",
      ),
    }),
    reply: (replies) => replies.AskPage,
    async handle({ core, caller, query }) {
      const project = caller.project(query.project);
      return streamObject(await readAskPage(core, { ...query, project }), "asks");
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/asks/:ask",
    summary: "Read an open ask",
    scope: "read",
    reply: (replies) => replies.InboxAsk,
    handle: async (call) => readOpenAsk(call.core, await runIdOf(call), call.params.ask),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/asks/:ask/outcome",
    summary: "Read the answer that an ask got, or that it timed out",
    scope: "read",
    reply: (replies) => replies.Resolved,
    handle: async (call) => readResolvedAsk(call.core, await runIdOf(call), call.params.ask),
  }),
];
