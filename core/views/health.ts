// It reads no store, so the front thread answers with it too.

import type { Health } from "../../protocol/replies/daemon.ts";
import { VERSION } from "../base/version.ts";
import type { Core } from "../core.ts";

export async function readHealth(
  { clock, startedMs }: Pick<Core, "clock" | "startedMs">,
): Promise<Health> {
  const uptimeSeconds = Math.floor((clock.nowMs() - startedMs) / 1000);
  return { status: "ok", version: VERSION, spec_version: "1.0.0", uptime_seconds: uptimeSeconds };
}
