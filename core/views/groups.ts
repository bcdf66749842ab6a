// A state run's agents and a step run's fan-outs, each with its totals over all of its steps.

import type { Totals } from "../../protocol/replies/console.ts";
import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import type { Core } from "../core.ts";
import { getRun } from "../engine/runs.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { BriefAttempt, StepStatus } from "../store/timeline.ts";
import { visitAttempts } from "./attempts.ts";
import { groupOf, matchesSearch } from "./step_names.ts";

/** A group's status is the first of these that any of its steps has. */
const PRECEDENCE: StepStatus[] = [
  "running",
  "retrying",
  "queued",
  "failed",
  "cancelled",
  "succeeded",
  "skipped",
];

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
    const id = groupOf(attempt.stepKey);
    if (id === attempt.stepKey || (search && !matchesSearch(search, id))) return;
    tallyFor(tallies, id, run).add(attempt);
    if (attempt.stepStatus === "failed") failing.add(id);
  });
  const failedGroup = groupOf(run.failedStepKey ?? "");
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
  const status = store.views.agentStatus.get({ runId: run.id, agentId })?.status;
  if (status === undefined) return totals.status;
  if (status === "ended") return "succeeded";
  if (run.status !== "running") return status === "paused" ? "failed" : "cancelled";
  if (status === "working") return totals.unfinished > 0 ? totals.status : "queued";
  return status === "joining" ? "waiting" : status;
}

/** Adds up the attempts of a fan-out, an agent or a node of the graph. */
export class Tally {
  fromMs = Infinity;
  toMs = 0;
  readonly #run: Run;
  readonly #byStatus: Partial<Record<StepStatus, { count: number; stepKey: string }>> = {};
  #attempts = 0;
  #costUsd = 0;
  #holdsFailedStep = false;

  constructor(run: Run) {
    this.#run = run;
  }

  add({ stepKey, stepStatus, costUsd = 0, createdMs, endedMs = 0 }: BriefAttempt): void {
    this.#attempts++;
    this.#costUsd += costUsd;
    this.fromMs = Math.min(this.fromMs, createdMs);
    this.toMs = Math.max(this.toMs, endedMs);
    if (stepKey === this.#run.failedStepKey) this.noteFailedStep();
    if (!stepStatus) return;
    const steps = this.#byStatus[stepStatus] ??= { count: 0, stepKey };
    steps.count++;
    // Show the latest step that succeeded, but the earliest with any other status.
    if (stepStatus === "succeeded") steps.stepKey = stepKey;
  }

  /** Records that the step which failed the run is in this group. */
  noteFailedStep(): void {
    this.#holdsFailedStep = true;
  }

  totals(): Totals {
    const status = this.#status();
    return {
      status,
      step_key: this.#holdsFailedStep ? this.#run.failedStepKey : this.#byStatus[status]?.stepKey,
      attempts: this.#attempts,
      steps: this.#count(...PRECEDENCE),
      unfinished: this.#count("running", "retrying", "queued"),
      failed: this.#count("failed"),
      cancelled: this.#count("cancelled"),
      cost_usd: Number(this.#costUsd.toFixed(10)),
    };
  }

  #count(...statuses: StepStatus[]): number {
    return statuses.reduce((sum, status) => sum + (this.#byStatus[status]?.count ?? 0), 0);
  }

  #status(): StepStatus {
    if (this.#holdsFailedStep) return "failed";
    if (this.#run.status === "cancelled" && this.#byStatus.cancelled) return "cancelled";
    return PRECEDENCE.find((status) => this.#byStatus[status]) ?? "running";
  }
}

export function tallyFor(tallies: Map<string, Tally>, id: string, run: Run): Tally {
  return tallies.get(id) ?? tallies.set(id, new Tally(run)).get(id)!;
}
