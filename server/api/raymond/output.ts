import { getStateRun } from "../../../core/views/state_run.ts";
import type { JournalFormat } from "../../http/journal_streams.ts";
import { route } from "../../http/route.ts";
import { frame, lastEventId } from "../../http/streams.ts";
import { stateEventToWire } from "./wire/state_event.ts";

const RAYMOND_EVENTS: JournalFormat = {
  name: "raymond",
  hearsNotices: true,
  render(entry) {
    const event = stateEventToWire(entry);
    return event ? frame(event, entry.seq) : "";
  },
};

export const outputRoutes = [
  route({
    method: "GET",
    path: "/runs/:id/output",
    summary: "Stream a state run's events, from its start or from Last-Event-ID",
    scope: "read",
    reply: "text/event-stream",
    handle({ daemon: { runtime, journalStreams }, params, request }) {
      return journalStreams.open(
        getStateRun(runtime.engine.store, params.id).id,
        lastEventId(request),
        RAYMOND_EVENTS,
      );
    },
  }),
];
