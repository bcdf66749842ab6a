import { once } from "node:events";
import { route } from "../../http/route.ts";
import { textStream } from "../../http/streams.ts";

export const operationRoutes = [
  route({
    method: "GET",
    path: "/events",
    summary: "Stream the daemon's own events",
    scope: "read",
    reply: "text/event-stream",
    handle: ({ daemon }) =>
      daemon.streams.open((closing) => ({
        async next() {
          if (!closing.aborted) await once(closing, "abort");
          return { done: true, value: undefined };
        },
      }), { hearsNotices: true }),
  }),
  route({
    method: "POST",
    path: "/shutdown",
    summary: "Let the steps in flight finish and stop; a second call kills them",
    scope: "admin",
    reply: "text/plain",
    handle({ core: { shutdown } }) {
      shutdown.advance();
      return textStream(shutdown.report(), "text/plain; charset=utf-8");
    },
  }),
];
