// The life of a run's function. Each stay on a worker is one attempt with one lease:
//
//   queued -> leased, and making calls -> it returns, throws, is lost, or leaves to wait
//
// While it waits it has no attempt. Whatever it waits for queues the next one.

import type { FunctionResult } from "../../../protocol/requests/leases.ts";
import { isJsonObject, isStorable, type Json, toStorable } from "../../base/json.ts";
import { completeAttempt, failAttempt, type Failed, queueAttempt } from "../../engine/attempts.ts";
import { endRun } from "../../engine/endings.ts";
import type { Tx } from "../../engine/engine.ts";
import { whyNoRetry } from "../../engine/retry.ts";
import { getRun, takesSteps } from "../../engine/runs.ts";
import type { AttemptRef } from "../../store/attempts.ts";
import type { LeasedAttempt } from "../../store/leases.ts";
import type { Run } from "../../store/runs.ts";
import { failRunAt, type ReadyCall, takeCall } from "./calls.ts";
import {
  type CallState,
  failed,
  FUNCTION_KEY,
  revisionOf,
  setCallState,
  stateOf,
  stepAt,
  succeeded,
} from "./history.ts";

export interface Calls extends Omit<FunctionResult, "calls"> {
  calls: ReadyCall[];
}

export function queueFunction(tx: Tx, runId: string): void {
  queueAttempt(tx, {
    ...stepAt(runId, FUNCTION_KEY),
    kind: "function",
    executor: "worker",
    // Its steps come first, where one attempt is shown for the run.
    rank: 1,
    // So that the workers which it loses count as lost on one input only while it gets no further.
    input: revisionOf(tx.store, runId),
  });
}

/** Records what has become of a call, and sees to it that a worker learns of it. */
export function tellFunction(tx: Tx, runId: string, key: string, state: CallState): void {
  const { store } = tx;
  setCallState(store, runId, key, state);
  if (state.status === "waiting") return;
  tx.announce(`journal:${runId}`);
  wakeFunction(tx, runId);
}

/** Queues the function, unless it is queued or with a worker. */
export function wakeFunction(tx: Tx, runId: string): void {
  const { endedMs } = tx.store.attempts.latestEnd.one({ runId, stepKey: FUNCTION_KEY });
  if (endedMs !== undefined) queueFunction(tx, runId);
}

export function takeCalls(tx: Tx, attempt: LeasedAttempt, { calls, revision, leave }: Calls): void {
  const { store } = tx;
  const { runId, leaseOwner } = attempt;
  for (const call of calls) {
    takeCall(tx, getRun(store, runId), call, leaseOwner);
    if (!takesSteps(getRun(store, runId))) return;
  }
  if (!leave) return;
  loseSteps(tx, runId, "its function left the worker");
  if (!takesSteps(getRun(store, runId))) return;
  completeAttempt(tx, attempt, { isEndedByLease: true });
  const hasNews = store.results.after.all({ runId, revision })
    .some(({ value }) => value.status !== "waiting");
  if (hasNews || leave === "stopping") queueFunction(tx, runId);
}

export function callSucceeded(tx: Tx, attempt: AttemptRef, output: Json | undefined): void {
  const { runId, stepKey, effect } = attempt;
  const state = succeeded(kindOf(tx, attempt), output);
  tellFunction(tx, runId, stepKey, effect === "at_most_once" ? { ...state, effect } : state);
}

export function callFailed(tx: Tx, attempt: AttemptRef, { failure, error, decision }: Failed) {
  const { runId, stepKey } = attempt;
  const kind = kindOf(tx, attempt);
  // The function must not catch these, and go on as if the step had had no effect.
  const reason = whyNoRetry(tx, decision, error);
  if (reason) return failRunAt(tx, runId, stepKey, reason);
  const isFinal = decision.kind === "final";
  const state = isFinal ? failed(kind, error, failure.isTimeout) : undefined;
  tellFunction(tx, runId, stepKey, state ?? { kind, status: "waiting" });
}

function kindOf({ store }: Tx, { runId, stepKey, kind }: AttemptRef): CallState["kind"] {
  return kind === "task" ? "step" : stateOf(store, runId, stepKey)!.kind;
}

export function functionFailed(tx: Tx, run: Run, { error, decision }: Failed): void {
  if (decision.kind === "retry") return loseSteps(tx, run.id, error.message);
  // In a clean-up, the function ends by letting the cancel pass through it.
  if (run.ending && error.class === "cancelled") return endRun(tx, run.id, { status: "succeeded" });
  const message = whyNoRetry(tx, decision, error) ?? error.message;
  const details = isJsonObject(error.details) ? error.details : {};
  const { step_key: stepKey, cleaned_up: cleanedUp, before_throw: beforeThrow } = details;
  for (const key of Array.isArray(beforeThrow) ? beforeThrow : []) {
    if (typeof key === "string" && isStorable(key)) markBeforeThrow(tx, run.id, key, true);
  }
  const failedStepKey = typeof stepKey === "string" ? toStorable(stepKey) : undefined;
  const hasCleanedUp = cleanedUp === true;
  endRun(tx, run.id, { status: "failed", error: message, failedStepKey, hasCleanedUp });
}

/** A worker stops a retried run whose code goes on without such a call, since it may be an undo. */
export function markBeforeThrow({ store }: Tx, runId: string, key: string, isSet: boolean): void {
  const state = stateOf(store, runId, key);
  if (state?.status !== "succeeded") return;
  store.results.amend.run({ runId, key, value: { ...state, before_throw: isSet || undefined } });
}

/** The steps that were running under the function's lease end with it. */
function loseSteps(tx: Tx, runId: string, message: string): void {
  const error = { class: "retryable", message };
  for (const attempt of tx.store.attempts.startedInline.all({ runId })) {
    if (!takesSteps(getRun(tx.store, runId))) return;
    // One that is past its deadline is left to its timer, so that it counts as timed out.
    const { deadlineMs = Infinity } = tx.store.attempts.byId.one(attempt);
    if (deadlineMs <= tx.nowMs) continue;
    failAttempt(tx, attempt, { cause: "lost", error, work: "cut_off" });
  }
}
