// A state run's agents and a step run's fan-outs, each with its totals over all of its steps.

import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import type { Core } from "../core.ts";
import { getRun } from "../engine/runs.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { visitAttempts } from "./attempts.ts";
import { groupOf, matchesSearch } from "./step_names.ts";
import { type Tally, tallyFor, type TallyStatus, type Totals } from "./tally.ts";

const ENDED: TallyStatus[] = ["succeeded", "failed", "cancelled", "skipped", "paused"];

/** Those with a failure come first. Past the limit, the rest are the very first and the latest. */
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
    const id = groupOf(attempt.stepKey);
    if (id === attempt.stepKey || (search && !matchesSearch(search, id))) return;
    tallyFor(tallies, id, run).add(attempt);
    if (attempt.stepStatus === "failed") failing.add(id);
  });
  const blamed = groupOf(run.failedStepKey ?? "");
  const ids = [...tallies.keys()];
  const chosen = new Set([...tallies.has(blamed) ? [blamed] : [], ...failing, ...ids.slice(0, 1)]);
  const room = Math.max(0, limit - chosen.size);
  const others = ids.filter((id) => !chosen.has(id));
  const listed = [...chosen, ...others.slice(Math.max(0, others.length - room))].slice(0, limit);
  const groups = listed.map((id) => {
    const tally = tallies.get(id)!;
    const totals = tally.totals();
    const status = id === blamed ? "failed" : statusOf(store, run, id, totals);
    const endedMs = ENDED.includes(status) ? tally.toMs : undefined;
    return { id, ...totals, status, started_at: rfc3339(tally.fromMs), ended_at: rfc3339(endedMs) };
  });
  return { groups, total: tallies.size };
}

/** An agent outlasts its steps: it asks or waits between them, and goes on past a timeout. */
function statusOf(store: Store, run: Run, agentId: string, totals: Totals): TallyStatus {
  const status = store.console.agentStatus.get({ runId: run.id, agentId })?.status;
  if (status === undefined) return totals.status;
  if (status === "ended") return "succeeded";
  if (run.status !== "running") return status === "paused" ? "failed" : "cancelled";
  if (status === "working") return totals.unfinished > 0 ? totals.status : "queued";
  return status === "joining" ? "waiting" : status;
}
