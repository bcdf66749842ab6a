import { MAX_RESULTS_BYTES, MiB } from "../base/limits.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "./engine.ts";
import { endRun, getRun } from "./runs.ts";

/** Asked before a step begins. Fails the run or root that has reached a ceiling, and says if so. */
export function enforceCeilings(tx: Tx, run: Run): boolean {
  const owners = run.rootId === run.id ? [run] : [getRun(tx.store, run.rootId), run];
  return owners.some((owner) => {
    const error = ceilingReached(owner) ?? resultsExcess(tx.store, owner.id);
    if (error) endRun(tx, owner.id, { status: "failed", error });
    return error !== undefined;
  });
}

/** Why no lease could carry the run's results once `moreBytes` are added, if so. */
export function resultsExcess(store: Store, runId: string, moreBytes = 0): string | undefined {
  const { totalBytes = 0 } = store.results.newest.get({ runId }) ?? {};
  if (totalBytes + moreBytes <= MAX_RESULTS_BYTES) return undefined;
  return `the run's results come to more than ${MAX_RESULTS_BYTES / MiB} MiB together. ` +
    "Keep large data elsewhere, and return its address";
}

function ceilingReached(
  { form, stepsUsed, maxSteps, costUsd, maxCostUsd, unpricedModel }: Run,
): string | undefined {
  if (maxSteps !== undefined && stepsUsed >= maxSteps) return `max_steps (${maxSteps}) was reached`;
  // A state run's own budget pauses its agents instead, so that a higher one can go on.
  if (maxCostUsd === undefined || form === "state") return undefined;
  if (costUsd >= maxCostUsd) {
    return `max_cost_usd (${maxCostUsd}) was reached: $${costUsd} is spent`;
  }
  if (unpricedModel === undefined) return undefined;
  const tokens = unpricedModel
    ? `the model "${unpricedModel}" has no price`
    : "a step reported tokens with no model";
  return `max_cost_usd cannot be kept: ${tokens}. Name a model that has one, or add it with --price-book`;
}
