// What follows when an attempt ends: a worker's, a wait or a sleep.

import type { Json } from "../../../base/json.ts";
import type { Failed } from "../../../engine/attempts.ts";
import type { AttemptRef } from "../../../store/attempts.ts";
import { resultOf } from "../results.ts";
import { memberAt } from "../step_key.ts";
import { join, noteResult, queueMember, releaseItems } from "./members.ts";
import { failRun, type Next, onError, ONWARD, type Position, STAY } from "./position.ts";

export function attemptSucceeded(
  at: Position,
  attempt: AttemptRef,
  output: Json | undefined,
): Next {
  if (attempt.kind === "sleep") return ONWARD;
  const result = resultOf("succeeded", output);
  if (attempt.kind === "wait") {
    at.data.setResult(at.node.id, result);
    return ONWARD;
  }
  noteResult(at, memberAt(at.node, attempt.rank), result);
  releaseItems(at, 1);
  return join(at, result);
}

export function attemptFailed(at: Position, attempt: AttemptRef, failed: Failed): Next {
  const { node } = at;
  const { failure, error, decision } = failed;
  const result = resultOf(failure.isTimeout ? "timed_out" : "failed", undefined, error);
  if (node.kind === "wait_event") {
    at.data.setResult(node.id, result);
    return node.on_timeout === "continue" ? ONWARD : onError(node, error);
  }
  const member = memberAt(node, attempt.rank);
  const fail = (message: string) => failRun(member.stepKey, { message });
  noteResult(at, member, result);
  if (decision.kind === "outcome_unknown") {
    return fail(`${error.message}. It is at_most_once and had started, so its outcome is unknown`);
  }
  if (decision.kind === "lost_too_often") {
    const limit = `max_step_repeats (${at.tx.config.maxStepRepeats})`;
    return fail(`${limit} was reached on one input: ${error.message}`);
  }
  if (decision.kind === "final" && member.task.on_error === "fail_run") return fail(error.message);
  releaseItems(at, 1);
  return decision.kind === "final" ? join(at, result) : STAY;
}

/** Writes the attempt after `last`. */
export function tryAgain(at: Position, last: AttemptRef): Next {
  const { tx: { store }, run, node } = at;
  // An item's input cannot have changed, and rendering it again would read the whole list.
  const { input } = node.kind === "foreach" ? store.attempts.inputOf.one(last) : {};
  queueMember(at, memberAt(node, last.rank), last.failures, input);
  // This item goes before any later one that is ready and not yet taken.
  if (node.kind === "foreach") {
    releaseItems(at, store.queue.blockAll.count({ runId: run.id, blocker: "fan_out" }));
  }
  return STAY;
}
