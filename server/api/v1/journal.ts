import * as z from "zod";
import { readEventPage } from "../../../core/views/journal.ts";
import { journalStreamer } from "../../http/journal_streams.ts";
import { pageLimit, route, WholeNumber } from "../../http/route.ts";
import { frame, lastEventId } from "../../http/streams.ts";
import { runIdOf } from "./runs.ts";

const streamEvents = journalStreamer((event) => frame(event, event.seq, event.kind), {
  hearsNotices: false,
});

export const journalRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs/:run/events",
    summary: "Read a run's journal by pages, or with Accept: text/event-stream as a stream",
    scope: "read",
    query: z.object({ after: WholeNumber.optional(), limit: pageLimit(500, 1000) }),
    reply: (replies) => replies.RunEventPage,
    async handle(call) {
      const { core, request, query } = call;
      const runId = await runIdOf(call);
      const after = Math.max(query.after ?? lastEventId(request), -1);
      return request.headers.get("accept")?.includes("text/event-stream")
        ? streamEvents(call, runId, after)
        : readEventPage(core, runId, after, query.limit);
    },
  }),
];
