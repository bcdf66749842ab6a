// A code run's history, from which a worker replays its function.
//
// It is the run's results: one row for each call, under the call's key. Every write gives the row
// the run's next revision, so the revisions of the outcomes are the order in which they came.

import type { HistoryEntry } from "../../../protocol/replies/leases.ts";
import { pacer } from "../../base/event_loop.ts";
import type { Json } from "../../base/json.ts";
import { resultsPage } from "../../engine/results.ts";
import type { Step, StepError } from "../../store/attempts.ts";
import type { Store } from "../../store/store.ts";

/** No call can have these keys, since a name has no brackets. */
export const FUNCTION_KEY = "(function)";
export const CANCEL_KEY = "(cancel)";

export type Entry = HistoryEntry;
export type CallState = Entry["value"];

export function stateOf(store: Store, runId: string, key: string): CallState | undefined {
  return store.results.byKey.get({ runId, key })?.value as CallState | undefined;
}

export function historyOf(store: Store, runId: string): Entry[] {
  return store.results.after.all({ runId, revision: 0 }) as Entry[];
}

/** Other work goes on meanwhile. A call that changes after it was read comes again, as it is then. */
export async function* pagesOfHistory(store: Store, runId: string): AsyncGenerator<Entry[]> {
  const pace = pacer();
  for (let revision = 0;; await pace()) {
    const page = resultsPage(store, runId, revision) as Entry[];
    if (page.length === 0) return;
    yield page;
    revision = page.at(-1)!.revision;
  }
}

export function revisionOf(store: Store, runId: string): number {
  return store.results.newest.get({ runId })?.revision ?? 0;
}

export function setCallState(store: Store, runId: string, key: string, value: CallState): void {
  store.results.set.run({ runId, key, value });
}

export function succeeded(kind: CallState["kind"], output: Json | undefined): CallState {
  return { kind, status: "succeeded", output };
}

export function failed(kind: CallState["kind"], error: StepError, isTimeout = false): CallState {
  return { kind, status: isTimeout ? "timed_out" : "failed", error };
}

export function isOutcome({ status }: CallState): boolean {
  return status === "succeeded" || status === "failed" || status === "timed_out";
}

/** A call's node is its name, or that of the outermost `map` that it is in. */
export function stepAt(runId: string, stepKey: string): Step {
  return { runId, stepKey, nodeId: stepKey.split(/[[#]/, 1)[0]! };
}
