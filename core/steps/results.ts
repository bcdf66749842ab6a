// How each node of a run came out, as templates and leases read it.

import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import type { EndedStatus, StepError } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";

export type Result = {
  status: EndedStatus;
  output?: Json;
  error?: Pick<StepError, "class" | "message">;
};

export function resultOf(status: EndedStatus, output?: Json, error?: StepError): Result {
  return {
    status,
    output: output ?? undefined,
    error: error && { class: error.class, message: error.message },
  };
}

export function hasFailed(result: unknown): boolean {
  return isJsonObject(result) && (result.status === "failed" || result.status === "timed_out");
}

export function allResults(store: Store, runId: string): JsonObject {
  return Object.fromEntries(
    store.results.ofRun.all({ runId }).map(({ nodeId, value }) => [nodeId, value]),
  );
}

/** A foreach's or a loop's, from the latest attempt of each item. */
export function gatherItems(store: Store, runId: string, nodeId: string): JsonObject {
  const items = store.attempts.latestOfSteps.all({ runId, prefix: `${nodeId}[` })
    .sort((a, b) => a.rank - b.rank);
  return {
    status: items.some(hasFailed) ? "failed" : "succeeded",
    outputs: items.map(({ output }) => output ?? null),
  };
}

/** A parallel's, with one more branch's result in it. */
export function withBranch(
  before: JsonObject | undefined,
  branchId: string,
  result: Result,
): JsonObject {
  const { status: _, ...others } = before ?? {};
  const branches = { ...others, [branchId]: result };
  return { status: Object.values(branches).some(hasFailed) ? "failed" : "succeeded", ...branches };
}
