import * as z from "zod";
import { searchEvents } from "../../../../core/views/journal.ts";
import { readOverview } from "../../../../core/views/overview.ts";
import { readSummaryPage } from "../../../../core/views/runs.ts";
import { pageLimit, route, WholeNumber } from "../../../http/route.ts";
import { streamObject } from "../../../http/streams.ts";
import { runIdOf, RunQuery, searchOf } from "../runs.ts";

export const RangeQuery = {
  after: WholeNumber.optional(),
  before: WholeNumber.optional(),
  latest: z.stringbool().optional(),
  limit: pageLimit(200, 1000),
};

export const overviewRoutes = [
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
    handle: async (call) => readOverview(call.core, await runIdOf(call)),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/journal",
    summary: "Page through a run's journal in either direction, by agent, kind or text",
    scope: "read",
    query: z.object({
      ...RangeQuery,
      agent: z.string().optional(),
      q: z.string().max(200).optional(),
      kinds: z.string().optional(),
      preview_bytes: WholeNumber.min(1).describe("A larger payload is sent as {preview}")
        .optional(),
    }),
    reply: (replies) => replies.RunEventPage,
    async handle(call) {
      const { agent: agentId, q: text, kinds, preview_bytes: maxBytes } = call.query;
      const runId = await runIdOf(call);
      const filter = { runId, agentId, text, kinds: kinds?.split(","), maxBytes };
      return streamObject(await searchEvents(call.core, filter, call.query), "events");
    },
  }),
];
