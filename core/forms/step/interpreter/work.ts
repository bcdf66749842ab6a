// What follows when a worker's attempt ends.

import { failAttempt } from "../../../engine/attempts.ts";
import type { WorkFailure } from "../../../engine/form.ts";
import { setTimer } from "../../../engine/timers.ts";
import type { Json } from "../../../base/json.ts";
import type { LeasedAttempt } from "../../../store/leases.ts";
import type { Task } from "../language/body.ts";
import { resultOf } from "../results.ts";
import { memberAt } from "../step_key.ts";
import { join, noteResult, queueMember, releaseItems } from "./members.ts";
import { failRun, type Next, type Position, STAY } from "./position.ts";
import { verdictOn } from "./verdict.ts";

export function workDone(at: Position, attempt: LeasedAttempt, output: Json | undefined): Next {
  const result = resultOf("succeeded", output);
  noteResult(at, memberAt(at.node, attempt.rank), result);
  releaseItems(at, 1);
  return join(at, result);
}

export function workFailed(at: Position, attempt: LeasedAttempt, failure: WorkFailure): Next {
  const { tx, run, node } = at;
  const { cause, error } = failure;
  const member = memberAt(node, attempt.rank);
  const { task, stepKey } = member;
  const verdict = verdictOn(task, attempt, failure, tx.tuning);
  const { failures } = verdict;
  const status = cause === "timed_out" ? "timed_out" : "failed";
  const attemptsLeft = task.retry.max_attempts - failures;
  failAttempt(tx, attempt, {
    status,
    error,
    failures,
    attemptsLeft,
    isEndedByLease: cause === "reported",
  });
  const result = resultOf(status, undefined, error);
  noteResult(at, member, result);

  if (verdict.kind === "unknown") {
    return failRun(stepKey, {
      message: `${error.message}. It is at_most_once and had started, so its outcome is unknown`,
    });
  }
  if (verdict.kind === "final") {
    if (task.on_error === "fail_run") return failRun(stepKey, error);
    releaseItems(at, 1);
    return join(at, result);
  }
  if (cause === "abandoned") {
    if (!hasLapsedTooOften(at, task, attempt)) return tryAgain(at, { ...attempt, failures }, 1);
    const limit = `max_step_repeats (${tx.tuning.maxStepRepeats})`;
    return failRun(stepKey, { message: `${limit} was reached on one input: ${error.message}` });
  }
  setTimer(tx, { runId: run.id, stepKey, kind: "retry", dueMs: tx.nowMs + verdict.delayMs });
  releaseItems(at, 1);
  return STAY;
}

/**
 * A lapsed lease costs no attempt, so only this stops a step that kills every worker it meets.
 * Other failures are bounded by `max_attempts`, and a step that no worker can serve only waits.
 */
function hasLapsedTooOften({ tx }: Position, task: Task, attempt: LeasedAttempt): boolean {
  const { maxStepRepeats } = tx.tuning;
  if (maxStepRepeats === 0) return false;
  const { count } = tx.store.attempts.lapsesOnSameInput.one(attempt);
  return count >= Math.max(maxStepRepeats, task.retry.max_attempts);
}

/** Writes the attempt after `last`. `freed` counts the foreach's places that have just come free. */
export function tryAgain(at: Position, last: LeasedAttempt, freed: number): Next {
  const { tx, run, node } = at;
  // An item's input cannot have changed, and rendering it again would read the whole list.
  const { input } = node.kind === "foreach" ? tx.store.attempts.inputOf.one(last) : {};
  queueMember(at, memberAt(node, last.rank), last.failures, input);
  // This item goes before any later one that is on offer and not yet taken.
  if (node.kind === "foreach") {
    releaseItems(at, freed + tx.store.attempts.holdBack.count({ runId: run.id }));
  }
  return STAY;
}
