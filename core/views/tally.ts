import type { Run } from "../store/runs.ts";
import type { BriefAttempt, StepStatus } from "../store/timeline.ts";

/** Some steps together have the first of these that any of them has. */
const PRECEDENCE: StepStatus[] = [
  "running",
  "retrying",
  "queued",
  "failed",
  "cancelled",
  "succeeded",
  "skipped",
];

export const TALLY_STATUSES = [
  ...PRECEDENCE,
  "asking",
  "waiting",
  "paused",
  "timed_out",
] as const;

export type TallyStatus = typeof TALLY_STATUSES[number];

export interface Totals {
  status: TallyStatus;
  /** The step that best explains the status. */
  step_key?: string;
  attempts: number;
  steps: number;
  unfinished: number;
  failed: number;
  cancelled: number;
  cost_usd: number;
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
    // Of steps that went well the latest is of interest, and of any others the earliest.
    if (stepStatus === "succeeded") steps.stepKey = stepKey;
  }

  /** The step that the run failed of is among these. */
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
