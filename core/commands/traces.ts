import type { SentScore } from "../../protocol/requests/traces.ts";
import type { Core } from "../core.ts";
import type { IngestRequest } from "../traces/ingest.ts";
import type { ScoringRequest } from "../traces/scores.ts";

export function ingest(core: Core, request: IngestRequest) {
  return announce(core, core.tracing.ingest(request));
}

export async function addScore(core: Core, score: SentScore & { project: string }) {
  await core.tracing.flush();
  return announce(core, core.tracing.addScore(score));
}

export async function scoreTraces(core: Core, request: ScoringRequest) {
  await core.tracing.flush();
  return announce(core, core.tracing.scoreTraces(request));
}

/** Tells open pages that the traces changed. A run's spans need none: its journal tells them. */
async function announce<T>({ runtime }: Core, write: Promise<T>): Promise<T> {
  const result = await write;
  runtime.engine.topics.publish("traces");
  return result;
}
