import type { Route } from "../../../http/route.ts";
import { ingestRoutes } from "./ingest.ts";
import { readRoutes } from "./reads.ts";
import { scoreRoutes } from "./scores.ts";

export const traceRoutes: Route[] = [...ingestRoutes, ...readRoutes, ...scoreRoutes].map(
  announcing,
);

/** The spans of runs need no such word: their journal has given it, and a read lands them first. */
function announcing(route: Route): Route {
  return route.method === "GET" ? route : {
    ...route,
    async handle(call) {
      const reply = await route.handle(call);
      call.daemon.runtime.engine.topics.publish("traces");
      return reply;
    },
  };
}
