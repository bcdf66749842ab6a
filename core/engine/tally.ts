// Adding up a run's attempts, for its timeline and its graph.

import type { Totals } from "../../protocol/replies/console.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { roundUsd } from "../base/prices/usage.ts";
import type { Step } from "../store/attempts.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { BriefAttempt, StepStatus } from "../store/timeline.ts";

export const ROWS_PER_SLICE = 1000;

/** With a locator, the id of the graph's node that stands for another workflow. */
export const CALLED = "workflow/";

export function graphNodeOf({ nodeId, calledWorkflow }: Pick<Step, "nodeId" | "calledWorkflow">) {
  return calledWorkflow === undefined ? nodeId : CALLED + calledWorkflow;
}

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

/** Shows `visit` every attempt in order, and lets other work go on between slices. */
export async function visitAttempts(
  store: Store,
  runId: string,
  visit: (attempt: BriefAttempt) => void,
): Promise<void> {
  for (let after = 0;; await yieldToEventLoop()) {
    const slice = store.views.briefAttempts.all({ runId, after, limit: ROWS_PER_SLICE });
    slice.forEach(visit);
    if (slice.length < ROWS_PER_SLICE) return;
    after = slice.at(-1)!.id;
  }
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
      cost_usd: roundUsd(this.#costUsd),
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
