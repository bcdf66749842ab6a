import { readHealth, readReadiness } from "../../core/views/daemon.ts";
import { route } from "../http/route.ts";

export const healthRoutes = [
  route({
    method: "GET",
    path: "/healthz",
    summary: "Tell that the daemon is up",
    scope: "public",
    reply: (replies) => replies.Health,
    handle: ({ core }) => readHealth(core),
  }),
  route({
    method: "GET",
    path: "/readyz",
    summary: "Tell that the daemon takes work: it can write runs, and read traces",
    scope: "public",
    reply: (replies) => replies.Health,
    handle: ({ core }) => readReadiness(core),
  }),
];
