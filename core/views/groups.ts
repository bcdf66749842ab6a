// A state run's agents and a step run's fan-outs, each with its totals over all of its steps.

import type { Totals } from "../../protocol/replies/console.ts";
import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import { matchesSearch } from "../base/search.ts";
import type { Core } from "../core.ts";
import { getRun, hasCleanedUp, takesSteps } from "../engine/runs.ts";
import { type Tally, tallyFor, visitAttempts } from "../engine/tally.ts";
import { describeRun } from "../forms/describe.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

const ENDED: Totals["status"][] = ["succeeded", "failed", "cancelled", "skipped", "paused"];

/** Groups with a failure come first. The first group and the latest ones fill the page. */
export async function readGroupPage(
  { store }: Core,
  runId: string,
  limit: number,
  search = "",
): Promise<Reply.GroupPage> {
  const run = getRun(store, runId);
  const tallies = new Map<string, Tally>();
  const failing = new Set<string>();
  await visitAttempts(store, run.id, (attempt) => {
    const id = attempt.agentId ?? attempt.nodeId;
    if (id === attempt.stepKey || (search && !matchesSearch(search, id))) return;
    tallyFor(tallies, id, run).add(attempt);
    if (attempt.stepStatus === "failed") failing.add(id);
  });
  const failedStep = describeRun(store, run).step(run.failedStepKey ?? "");
  const failedGroup = failedStep.agentId ?? failedStep.nodeId;
  const ids = [...tallies.keys()];
  const chosen = new Set([
    ...tallies.has(failedGroup) ? [failedGroup] : [],
    ...failing,
    ...ids.slice(0, 1),
  ]);
  const spare = Math.max(0, limit - chosen.size);
  const others = ids.filter((id) => !chosen.has(id));
  const listed = [...chosen, ...others.slice(Math.max(0, others.length - spare))].slice(0, limit);
  const groups = listed.map((id) => {
    const tally = tallies.get(id)!;
    const totals = tally.totals();
    const status = id === failedGroup ? "failed" : statusOf(store, run, id, totals);
    const endedMs = ENDED.includes(status) ? tally.toMs : undefined;
    return { id, ...totals, status, started_at: rfc3339(tally.fromMs), ended_at: rfc3339(endedMs) };
  });
  return { groups, total: tallies.size };
}

/** An agent's own status wins over its steps', since it also asks and waits between steps. */
function statusOf(store: Store, run: Run, agentId: string, totals: Totals): Totals["status"] {
  const { status, isStopped } = store.views.agentStatus.get({ runId: run.id, agentId }) ?? {};
  if (status === undefined) return totals.status;
  // A clean-up's agents are ended however it came out.
  if (status === "ended") {
    return hasCleanedUp(run) && totals.failed + totals.cancelled > 0 ? totals.status : "succeeded";
  }
  if (isStopped || !takesSteps(run)) return status === "paused" ? "failed" : "cancelled";
  if (status === "working") return totals.unfinished > 0 ? totals.status : "queued";
  return status === "joining" ? "waiting" : status;
}
