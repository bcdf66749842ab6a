// What follows when an attempt ends: a worker's, a wait or a sleep.

import type { Json } from "../../../base/json.ts";
import { type Failed, mayRepeat } from "../../../engine/attempts.ts";
import {
  type Bypass,
  bypassWithOutput,
  MAX_STEPS_LISTED,
  type Stopped,
} from "../../../engine/bypass.ts";
import type { Reopening } from "../../../engine/form.ts";
import { OUTCOME_UNKNOWN, whyNoRetry } from "../../../engine/retry.ts";
import { reopenRun } from "../../../engine/runs.ts";
import type { AttemptRef } from "../../../store/attempts.ts";
import { isTask, isWait, type NodeOf } from "../language/body.ts";
import { resultOf } from "../results.ts";
import { memberAt } from "../step_key.ts";
import { childEnded } from "./child.ts";
import {
  isFinished,
  join,
  memberRange,
  noteResult,
  openMembers,
  queueMember,
  releaseItems,
} from "./members.ts";
import { failRun, type Next, onError, ONWARD, type Position, STAY } from "./position.ts";
import { enter } from "./walk.ts";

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
  if (isWait(node)) {
    at.data.setResult(node.id, result);
    return node.on_timeout === "continue" ? ONWARD : onError(node, error);
  }
  const member = memberAt(node, attempt.rank);
  const fail = (message: string) => failRun(member.stepKey, { message });
  noteResult(at, member, result);
  const reason = whyNoRetry(at.tx, decision, error);
  if (reason) return fail(reason);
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

// What a person's retry does at the node where a step run ended.

export function reopen(ended: Position, reopening: Reopening & { failedStepKey?: string }): Next {
  const at = { ...ended, cursor: { ...ended.cursor, released: 0, opening: undefined } };
  const { tx, run: { id: runId }, node } = at;
  const child = node.kind === "subworkflow" &&
    tx.store.runs.childOfStep.get({ runId, stepKey: node.id });
  if (child && child.status !== "succeeded") {
    reopenRun(tx, child.id, reopening);
    return STAY;
  }

  const hasBegun = tx.store.attempts.latestOfStep.get({ runId, stepKey: node.id }) ??
    ["/", "["].some((mark) =>
      tx.store.attempts.latestOfSteps.get({ runId, prefix: node.id + mark })
    );
  const hasMembers = hasBegun && (isTask(node) || "body" in node || "branches" in node);
  const { bypass, failedStepKey } = reopening;
  if (bypass) {
    const stopped = hasMembers ? stoppedMembers(at, mayBeMeant(at, bypass, failedStepKey)) : [];
    bypassWithOutput(tx, bypass, stopped, failedStepKey);
  }
  if (child) return childEnded(at, child);
  if (!hasMembers) return enter(at);
  const held = stoppedMembers(at, mayHaveActed(at)).find((last) => !mayRepeat(last, reopening));
  if (!held) return openMembers(at, true);
  return failRun(held.stepKey, { message: `it did not finish. ${OUTCOME_UNKNOWN}` });
}

/** The latest attempts of the members that a retry would run again. */
function stoppedMembers(at: Position, indexes: number[]): Stopped[] {
  const { tx, run: { id: runId }, node } = at;
  const stopped: Stopped[] = [];
  for (const index of indexes) {
    const { task, stepKey } = memberAt(node, index);
    const last = tx.store.attempts.latestOfStep.get({ runId, stepKey });
    if (!last || last.lateResult || isFinished(task, last)) continue;
    stopped.push({ id: last.id, stepKey, mayHaveActed: last.mayHaveActed });
  }
  return stopped;
}

function allMembers(at: Position): number[] {
  const { first, end } = memberRange(at);
  return Array.from({ length: end - first }, (_, offset) => first + offset);
}

/** The `at_most_once` members that may have begun. Of a foreach, only a few. */
function mayHaveActed(at: Position): number[] {
  const { node } = at;
  if (node.kind !== "foreach") {
    return allMembers(at).filter((index) => memberAt(node, index).task.effect === "at_most_once");
  }
  if (node.body.effect !== "at_most_once") return [];
  return someItems({ ...at, node }, "stoppedItemsThatMayHaveActed");
}

/** The members among which a bypass picks. A foreach has too many to look up one by one. */
function mayBeMeant(at: Position, bypass: Bypass, failedStepKey: string | undefined): number[] {
  const { tx: { store }, run: { id: runId }, node } = at;
  if (node.kind !== "foreach") return allMembers(at);
  const itemOf = (stepKey = "") => {
    const last = store.attempts.latestOfStep.get({ runId, stepKey });
    return last?.nodeId === node.id && stoppedMembers(at, [last.rank]).length > 0
      ? [last.rank]
      : [];
  };
  const acted = someItems({ ...at, node }, "stoppedItemsThatMayHaveActed");
  const likely = bypass.stepKey === undefined && acted.length > 0
    ? acted
    : itemOf(bypass.stepKey ?? failedStepKey);
  return likely.length > 0 ? likely : someItems({ ...at, node }, "stoppedItems");
}

function someItems(
  { tx, run, node }: Position<NodeOf<"foreach">>,
  which: "stoppedItems" | "stoppedItemsThatMayHaveActed",
): number[] {
  const items = { runId: run.id, nodeId: node.id, mayFail: node.body.on_error === "continue" };
  const found = tx.store.attempts[which].all({ ...items, limit: MAX_STEPS_LISTED });
  return found.map(({ rank }) => rank).sort((a, b) => a - b);
}
