import * as z from "zod";
import { readJournal } from "../../../core/engine/journal.ts";
import { MAX_BODY_BYTES } from "../../../core/base/limits.ts";
import type { JournalFormat } from "../../http/journal_streams.ts";
import { pageLimit, route, WholeNumber } from "../../http/route.ts";
import { frame, lastEventId } from "../../http/streams.ts";
import { entryToWire } from "../../wire/run.ts";
import { runOf } from "./runs.ts";

const RUN_EVENTS: JournalFormat = {
  name: "v1",
  hearsNotices: false,
  render: (entry, runId) => frame(entryToWire(runId, entry), entry.seq, entry.kind),
};

export const journalRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs/:run/events",
    summary: "Read a run's journal by pages, or with Accept: text/event-stream as a stream",
    scope: "read",
    query: z.object({ after: WholeNumber.optional(), limit: pageLimit(500, 1000) }),
    reply: (replies) => replies.RunEventPage,
    handle(call) {
      const { daemon: { runtime: { engine }, journalStreams }, request, query } = call;
      const { id: runId } = runOf(call);
      const after = Math.max(query.after ?? lastEventId(request), -1);
      if (request.headers.get("accept")?.includes("text/event-stream")) {
        return journalStreams.open(runId, after, RUN_EVENTS);
      }
      const page = readJournal(engine.store, runId, after, query.limit, MAX_BODY_BYTES / 4);
      const hasMore = (page.at(-1)?.seq ?? after) < engine.store.journal.last.one({ runId }).seq;
      return { events: page.map((entry) => entryToWire(runId, entry)), has_more: hasMore };
    },
  }),
];
