import { RaylineError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { StepError } from "../store/attempts.ts";
import type { LeasedAttempt } from "../store/leases.ts";
import type { Ceilings, EndStatus, FormName, Run } from "../store/runs.ts";
import type { RunTimer } from "../store/timers.ts";
import type { Wait } from "../store/waits.ts";
import type { Tx } from "./engine.ts";

/** A form of workflow: the interpreter that the engine tells what has happened to a run. */
export interface Form {
  /** Starts a run of this form as a step of another, which may be of the other form. */
  startChild?(tx: Tx, child: ChildStart): void;
  /** A `sleep` or `retry` timer that the form set has fallen due. */
  timerFired(tx: Tx, run: Run, timer: RunTimer): void;
  waitClosed(tx: Tx, run: Run, wait: Wait, outcome: WaitOutcome): void;
  /** The run is about to end. What the form journals now comes before `run_ended`. */
  ending(tx: Tx, run: Run, status: EndStatus): void;
  /** A person has resumed the run: queue its unfinished steps. */
  reopened(tx: Tx, run: Run, reopening: Reopening): void;
  /** For a form that starts children. */
  childEnded?(tx: Tx, run: Run, child: Run): void;
  /** For a form whose steps go to workers. The attempt has been completed. */
  workDone?(tx: Tx, run: Run, attempt: LeasedAttempt, output: Json | undefined): void;
  /** The form fails the attempt, since it knows how many more the step has. */
  workFailed?(tx: Tx, run: Run, attempt: LeasedAttempt, failure: WorkFailure): void;
}

export interface Reopening {
  /** Those that are given replace the run's own, and raise its children's. */
  ceilings?: Ceilings;
  /** What to do with an `at_most_once` step that may have had its effect. `hold` leaves it paused. */
  unknownOutcome: "repeat" | "refuse" | "hold";
}

export function outcomeUnknown(stepKey: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `Step "${stepKey}" is at_most_once and had started, so its outcome is unknown`,
    hint: "Check whether it had its effect. To run it again, retry with force",
    details: { reason: "outcome_unknown", step_key: stepKey },
  });
}

/** By id: a step workflow's version, or the location of a state workflow that the root has pinned. */
export type ChildPins = Record<string, number | string>;

export interface ChildStart {
  parent: Run;
  stepKey: string;
  definitionId: string;
  pin: ChildPins[string];
  input?: Json;
}

export interface WorkFailure {
  /** `abandoned`: the lease ran out, and the time to reclaim it did too. */
  cause: "reported" | "timed_out" | "abandoned";
  error: StepError;
}

export type WaitOutcome = { kind: "delivered"; payload?: Json } | {
  kind: "timed_out";
  error: StepError;
};

export type Forms = Partial<Record<FormName, Form>>;

export function formOf(tx: Tx, { form: name }: Pick<Run, "form">): Form {
  const form = tx.forms[name];
  if (!form) throw new Error(`This process does not run ${name} workflows`);
  return form;
}
