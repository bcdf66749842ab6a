import type { SentScore } from "../../protocol/requests/traces.ts";
import type { Core } from "../core.ts";
import type { Delivery } from "../traces/ingest.ts";
import type { ScoringRequest } from "../traces/score_traces.ts";

export function ingest(core: Core, delivery: Delivery) {
  return announce(core, core.tracing.ingest(delivery));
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
