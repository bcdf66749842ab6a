import { followChanges } from "../../../core/views/changes.ts";
import { readEventPage, searchEvents } from "../../../core/views/journal.ts";
import { findRun } from "../../../core/views/runs.ts";
import { ChangeQuery, EventQuery, JournalQuery } from "../../../protocol/requests/console.ts";
import { route } from "../../http/route.ts";
import { frame, journalStreamer, lastEventId, streamObject } from "../../http/streams.ts";

const streamEvents = journalStreamer((event) => frame(event, event.seq, event.kind), {
  hearsNotices: false,
});

export const journalRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs/:run/events",
    summary: "Read a run's journal by pages, or with Accept: text/event-stream as a stream",
    scope: "read",
    query: EventQuery,
    reply: (replies) => replies.RunEventPage,
    handle(call) {
      const { core, request, query, params: { run: runId } } = call;
      const after = Math.max(query.after ?? lastEventId(request), -1);
      return request.headers.get("accept")?.includes("text/event-stream")
        ? streamEvents(call, runId, after)
        : readEventPage(core, runId, after, query.limit);
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/changes",
    summary: "Stream the runs and lists that change, and what one run's steps print",
    scope: "read",
    query: ChangeQuery,
    reply: "text/event-stream",
    async handle({ core, daemon, caller, query }) {
      const project = caller.project(query.project);
      // An unknown run is no error: a page keeps its stream when its run is deleted.
      const run = await findRun(core, query.run ?? "");
      if (run) caller.project(run.project);
      return daemon.streams.open(caller, async function* (closing) {
        for await (const changes of followChanges(core, project, run && query.run, closing)) {
          yield changes.map(({ event, data }) => frame(data, undefined, event)).join("");
        }
      }, { hearsNotices: false });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/journal",
    summary: "Page through a run's journal in either direction, by agent, kind or text",
    scope: "read",
    query: JournalQuery,
    reply: (replies) => replies.RunEventPage,
    async handle({ core, params: { run: runId }, query }) {
      const { agent: agentId, q: text, kinds, preview_bytes: maxBytes } = query;
      const filter = { runId, agentId, text, kinds: kinds?.split(","), maxBytes };
      return streamObject(await searchEvents(core, filter, query), "events");
    },
  }),
];
