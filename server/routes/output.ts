import { followJournal } from "../../core/engine/journal.ts";
import { route } from "../route.ts";
import { frame, lastEventId } from "../streams.ts";
import { stateEventToWire } from "../wire/state_event.ts";
import { getStateRun } from "../wire/state_run.ts";

export const outputRoutes = [
  route({
    method: "GET",
    path: "/runs/:id/output",
    summary: "Stream a state run's events, from its start or from Last-Event-ID",
    scope: "read",
    reply: "text/event-stream",
    handle({ daemon: { runtime: { engine }, streams }, params, request }) {
      const run = getStateRun(engine.store, params.id);
      return streams.open(async function* (closing) {
        for await (const page of followJournal(engine, run.id, lastEventId(request), closing)) {
          const frames = page.flatMap((entry) => {
            const event = stateEventToWire(entry);
            return event ? frame(event, entry.seq) : [];
          });
          if (frames.length > 0) yield frames.join("");
        }
      }, { hearsNotices: true });
    },
  }),
];
