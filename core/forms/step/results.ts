// How each node of a run came out, as templates and leases read it.

import * as z from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.ts";
import { resultsExcess } from "../../engine/admission.ts";
import type { EndedStatus, StepError } from "../../store/attempts.ts";
import type { ResultRow } from "../../store/definitions.ts";
import type { Store } from "../../store/store.ts";
import { DataError } from "../../base/expressions/data_error.ts";

export const ResultError = z.object({ class: z.string(), message: z.string() });

export type Result = {
  status: EndedStatus;
  output?: Json;
  error?: z.infer<typeof ResultError>;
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

/** Branches and iterations have a row each, so that ending one does not rewrite the others. */
function byNode(rows: ResultRow[]): Record<string, JsonObject> {
  const results = new Map<string, JsonObject>();
  for (const { key, value } of rows) {
    const { nodeId, branchId, iteration } = parseKey(key);
    const whole = nodeId === key ? value : results.get(nodeId) ?? { status: "succeeded" };
    if (branchId !== undefined) whole[branchId] = value;
    if (iteration !== undefined) {
      // An iteration that was skipped may have no row.
      const outputs = (whole.outputs ??= []) as Json[];
      while (outputs.length < iteration) outputs.push(null);
      outputs[iteration] = value.output ?? null;
    }
    if (nodeId !== key && hasFailed(value)) whole.status = "failed";
    results.set(nodeId, whole);
  }
  return Object.fromEntries(results);
}

function parseKey(key: string): { nodeId: string; branchId?: string; iteration?: number } {
  const [, nodeId = key, branchId, index] = /^(\w+)(?:\/(\w+)|\[(\d+)\])$/.exec(key) ?? [];
  return { nodeId, branchId, iteration: index === undefined ? undefined : Number(index) };
}

export function iterationKey(loopId: string, iteration: number): string {
  return `${loopId}[${iteration}]`;
}

/** The length of the `outputs` of the loop that the run is in. */
export function iterationsStored(store: Store, runId: string, loopId: string): number {
  const { nodeId, iteration = -1 } = parseKey(store.results.newest.get({ runId })?.key ?? "");
  return nodeId === loopId ? iteration + 1 : 0;
}

/** Throws if the run's results, with `moreBytes` added, are too large for a lease. */
export function checkResultsFit(store: Store, runId: string, moreBytes = 0): void {
  const excess = resultsExcess(store, runId, moreBytes);
  if (excess) throw new DataError(excess);
}

/** A foreach's result, from the latest attempt of each item. */
export function gatherItems(store: Store, runId: string, nodeId: string): JsonObject {
  const ofItems = { runId, prefix: `${nodeId}[` };
  checkResultsFit(store, runId, store.attempts.outputBytesOfSteps.one(ofItems).bytes);
  const items = store.attempts.latestOfSteps.all(ofItems).sort((a, b) => a.rank - b.rank);
  return {
    status: items.some(hasFailed) ? "failed" : "succeeded",
    outputs: items.map(({ output }) => output ?? null),
  };
}
