import { stateEventOf } from "../../../core/forms/state/events.ts";
import type { RunEvent } from "../../../protocol/replies/runs.ts";
import { journalStreamer } from "../../http/journal_streams.ts";
import { route } from "../../http/route.ts";
import { frame, lastEventId } from "../../http/streams.ts";
import { stateRunIdOf } from "./runs.ts";

const INITIALISMS = new Set(["id", "usd", "ms", "json"]);

const streamEvents = journalStreamer(render, { hearsNotices: true });

export const outputRoutes = [
  route({
    method: "GET",
    path: "/runs/:id/output",
    summary: "Stream a state run's events, from its start or from Last-Event-ID",
    scope: "read",
    reply: "text/event-stream",
    handle: async (call) => streamEvents(call, await stateRunIdOf(call), lastEventId(call.request)),
  }),
];

/** The frame of a journal row as Raymond's event. The engine's own rows have none. */
function render(event: RunEvent): string {
  if (!stateEventOf(event)) return "";
  const fields = Object.entries(event.payload).map(([name, value]) => [pascalCase(name), value]);
  return frame({ type: event.kind, ...Object.fromEntries(fields), Timestamp: event.at }, event.seq);
}

function pascalCase(name: string): string {
  return name.split("_")
    .map((word) =>
      INITIALISMS.has(word) ? word.toUpperCase() : word.charAt(0).toUpperCase() + word.slice(1)
    )
    .join("");
}
