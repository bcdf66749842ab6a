// How each node of a run came out, as templates and leases read it.

import * as z from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.ts";
import { resultsExcess } from "../../engine/admission.ts";
import type { EndedStatus, StepError } from "../../store/attempts.ts";
import type { ResultRow } from "../../store/results.ts";
import type { Store } from "../../store/store.ts";
import { DataError } from "../../base/expressions/data_error.ts";

const ATTEMPTS_AT_ONCE = 2000;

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

/** What has been read of a foreach's attempts. A later attempt of an item replaces the earlier. */
type Collected = { outputs: Json[]; failed: Set<number>; stepKey: string; attempt: number };

/** By run. After a restart the collecting starts over. */
const collecting = new WeakMap<Store, Map<string, Collected>>();

/**
 * A foreach's result, from the latest attempt of each item. Unset if that takes another command,
 * which calls this again with `goesOn`.
 */
export function collectItems(
  store: Store,
  runId: string,
  nodeId: string,
  goesOn = false,
): JsonObject | undefined {
  const ofItems = { runId, prefix: `${nodeId}[` };
  const byRun = collecting.get(store) ?? new Map<string, Collected>();
  let items = goesOn ? byRun.get(runId) : undefined;
  byRun.delete(runId);
  if (!items) {
    checkResultsFit(store, runId, store.attempts.outputBytesOfSteps.one(ofItems).bytes);
    items = { outputs: [], failed: new Set(), stepKey: ofItems.prefix, attempt: 0 };
  }
  const { outputs, failed } = items;
  const page = store.attempts.pageOfSteps.all({ ...ofItems, ...items, limit: ATTEMPTS_AT_ONCE });
  for (const one of page) {
    while (outputs.length < one.rank) outputs.push(null);
    outputs[one.rank] = one.output ?? null;
    if (hasFailed(one)) failed.add(one.rank);
    else failed.delete(one.rank);
  }
  if (page.length < ATTEMPTS_AT_ONCE) {
    return { status: failed.size > 0 ? "failed" : "succeeded", outputs };
  }
  const { stepKey, attempt } = page.at(-1)!;
  collecting.set(store, byRun.set(runId, { outputs, failed, stepKey, attempt }));
}

export function stopCollecting(store: Store, runId: string): void {
  collecting.get(store)?.delete(runId);
}
