import { VERSION } from "../../core/version.ts";
import type { Daemon } from "../daemon.ts";
import { route } from "../route.ts";

export const healthRoutes = [
  route({
    method: "GET",
    path: "/healthz",
    summary: "Tell that the daemon is up",
    scope: "public",
    reply: "Health",
    handle: ({ daemon }) => health(daemon),
  }),
  route({
    method: "GET",
    path: "/readyz",
    summary: "Tell that the daemon takes work and can read its stores",
    scope: "public",
    reply: "Health",
    async handle({ daemon }) {
      daemon.shutdown.refuseNewWork();
      daemon.runtime.engine.store.timers.earliest.all({ limit: 1 });
      await daemon.tracing.check();
      return health(daemon);
    },
  }),
];

function health({ runtime, startedMs }: Daemon) {
  const uptimeSeconds = Math.floor((runtime.engine.clock.nowMs() - startedMs) / 1000);
  return { status: "ok", version: VERSION, spec_version: "1.0.0", uptime_seconds: uptimeSeconds };
}
