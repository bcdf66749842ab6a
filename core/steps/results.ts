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

function hasFailed(result: unknown): boolean {
  return isJsonObject(result) && (result.status === "failed" || result.status === "timed_out");
}

export function allResults(store: Store, runId: string): JsonObject {
  return byNode(store.results.ofRun.all({ runId }));
}

export function resultOfNode(store: Store, runId: string, nodeId: string): JsonObject | undefined {
  return Object.values(byNode(store.results.ofNode.all({ runId, nodeId })))[0];
}

/** A parallel's branches have a row each, so that ending one does not rewrite the others. */
function byNode(rows: { nodeId: string; value: JsonObject }[]): Record<string, JsonObject> {
  const results = new Map<string, JsonObject>();
  for (const { nodeId: key, value } of rows) {
    const [nodeId = key, branchId] = key.split("/");
    const whole = branchId === undefined ? value : results.get(nodeId) ?? { status: "succeeded" };
    if (branchId !== undefined) {
      Object.assign(whole, { [branchId]: value }, hasFailed(value) && { status: "failed" });
    }
    results.set(nodeId, whole);
  }
  return Object.fromEntries(results);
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
