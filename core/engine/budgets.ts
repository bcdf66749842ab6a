// Who may set a run's budget. Anyone may lower it, and only an admin may pass the configured one:
// the workflow's own, or else the daemon's.

import type { Actor } from "../base/actor.ts";
import { RaylineError } from "../base/errors.ts";
import type { NewRun, Run } from "../store/runs.ts";

type Budgets = Pick<NewRun, "maxCostUsd" | "configuredCostUsd">;

/** Checks a new root run's budget. Where none is configured, the one that an admin gives counts as that. */
export function budgetsOfRoot(
  by: Actor | undefined,
  { maxCostUsd, configuredCostUsd }: Budgets,
): Budgets {
  if (by?.role !== "member") {
    return { maxCostUsd, configuredCostUsd: configuredCostUsd ?? maxCostUsd };
  }
  checkAtMost(by, maxCostUsd, configuredCostUsd);
  return { maxCostUsd, configuredCostUsd };
}

/** A fork has its original's budget, without what an admin added for that one run. */
export function budgetOfFork(by: Actor | undefined, original: Budgets): number | undefined {
  const { maxCostUsd, configuredCostUsd } = original;
  if (by?.role !== "member" || configuredCostUsd === undefined) return maxCostUsd;
  return Math.min(maxCostUsd ?? Infinity, configuredCostUsd);
}

/** The budget that a retry gives the run, when it asks for `wantedUsd`. */
export function budgetOfRetry(
  by: Actor | undefined,
  run: Run,
  wantedUsd: number | undefined,
): number | undefined {
  if (by?.role !== "member" || run.configuredCostUsd === undefined) return wantedUsd;
  const mostUsd = Math.max(run.configuredCostUsd, run.maxCostUsd ?? Infinity);
  // The budget was asked for the root, so a child that can go on with less is no reason to refuse.
  if (run.parentId !== undefined && run.costUsd < mostUsd) return Math.min(wantedUsd ?? 0, mostUsd);
  checkAtMost(by, wantedUsd, mostUsd);
  return wantedUsd;
}

function checkAtMost({ name }: Actor, wantedUsd = Infinity, mostUsd = Infinity): void {
  if (wantedUsd <= mostUsd) return;
  throw new RaylineError({
    code: "forbidden",
    message: `${name} may not raise the budget past $${mostUsd}`,
    hint: "Give a budget up to that, or leave it to an admin",
    details: { reason: "budget", max_cost_usd: mostUsd },
  });
}
