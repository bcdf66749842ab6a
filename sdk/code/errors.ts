// What a call of a workflow's context throws.

import type { ErrorClass, StepError } from "../types/runs.ts";

/** A step has failed and has no attempt left, or a child run has not succeeded. */
export class StepFailedError extends Error {
  override readonly name: string = "StepFailedError";
  readonly stepKey: string;
  readonly class: ErrorClass;
  readonly details: unknown;

  constructor(stepKey: string, error: Pick<StepError, "class" | "message" | "details">) {
    super(`step "${stepKey}": ${error.message}`);
    this.stepKey = stepKey;
    this.class = error.class;
    this.details = error.details;
  }
}

/** A wait or an ask has reached its `timeoutMs`. */
export class WaitExpiredError extends Error {
  override readonly name: string = "WaitExpiredError";
  readonly stepKey: string;

  constructor(stepKey: string) {
    super(`step "${stepKey}": timed out waiting`);
    this.stepKey = stepKey;
  }
}

/** The run was cancelled or has timed out. Calls made after this are its clean-up. */
export class CancelledError extends Error {
  override readonly name: string = "CancelledError";
  readonly runStatus: "cancelled" | "timed_out";

  constructor(runStatus: CancelledError["runStatus"]) {
    super(runStatus === "cancelled" ? "The run was cancelled" : "The run has timed out");
    this.runStatus = runStatus;
  }
}
