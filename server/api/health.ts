import { VERSION } from "../../core/base/version.ts";
import type { Health } from "../../protocol/replies/daemon.ts";
import type { Daemon } from "../daemon.ts";
import { route } from "../http/route.ts";

export const healthRoutes = [
  route({
    method: "GET",
    path: "/healthz",
    summary: "Tell that the daemon is up",
    scope: "public",
    reply: (replies) => replies.Health,
    handle: ({ daemon }) => health(daemon),
  }),
  route({
    method: "GET",
    path: "/readyz",
    summary: "Tell that the daemon takes work: it can write runs, and read traces",
    scope: "public",
    reply: (replies) => replies.Health,
    async handle({ daemon }) {
      daemon.shutdown.refuseNewWork();
      await daemon.runtime.engine.store.checkWritable();
      await daemon.tracing.check();
      return health(daemon);
    },
  }),
];

function health({ runtime, startedMs }: Daemon): Health {
  const uptimeSeconds = Math.floor((runtime.engine.clock.nowMs() - startedMs) / 1000);
  return { status: "ok", version: VERSION, spec_version: "1.0.0", uptime_seconds: uptimeSeconds };
}
