// What a person's retry, fork or move does to a code run. Each edits or copies its history, and
// leaves the rest to replay.

import { RaylineError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { announceWork, completeAttempt, mayRepeat, queueAttempt } from "../../engine/attempts.ts";
import { bypassWithOutput } from "../../engine/bypass.ts";
import {
  copiesOfResults,
  type ForkRequest,
  noSuchStep,
  type PreparedFork,
  recentSteps,
  stateBefore,
  takesNoInput,
} from "../../engine/checkpoints.ts";
import { childFailure } from "../../engine/children.ts";
import { checkInput, definitionNotFound, findVersion } from "../../engine/definitions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { MovePlan, Reopening } from "../../engine/form.ts";
import { OUTCOME_UNKNOWN } from "../../engine/retry.ts";
import { reopenRun, runValue } from "../../engine/runs.ts";
import type { Attempt } from "../../store/attempts.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { failRunAt } from "./calls.ts";
import { settingsOf, startCodeRun } from "./definitions.ts";
import { callSucceeded, markBeforeThrow, queueFunction, tellFunction } from "./function.ts";
import {
  CANCEL_KEY,
  type Entry,
  failed,
  historyOf,
  isOutcome,
  pagesOfHistory,
  setCallState,
  stateOf,
  stepAt,
  succeeded,
} from "./history.ts";

/**
 * The calls that a retry takes up again: those with no outcome, the failure that ended the run and
 * any after it, and all of a clean-up. An earlier failure was caught, and so stands.
 */
export function unfinishedCalls(store: Store, runId: string, failedStepKey?: string): Entry[] {
  let isPastFailure = false;
  let isPastCancel = false;
  const revisionAt = (key = "") =>
    store.results.has.get({ runId, key })?.revision ?? Number.MAX_SAFE_INTEGER;
  const revision = Math.min(revisionAt(failedStepKey), revisionAt(CANCEL_KEY));
  return (store.results.openOrFrom.all({ runId, revision }) as Entry[]).filter(({ key, value }) => {
    isPastFailure ||= key === failedStepKey && value.error !== undefined;
    isPastCancel ||= key === CANCEL_KEY;
    return isPastCancel || !isOutcome(value) || (isPastFailure && value.error !== undefined);
  });
}

export function reopen(tx: Tx, run: Run, reopening: Reopening & { failedStepKey?: string }): void {
  const { store } = tx;
  const { id: runId } = run;
  const { bypass, failedStepKey, unknownOutcome } = reopening;
  const calls = unfinishedCalls(store, runId, failedStepKey);
  const lastAttempts = () =>
    calls.filter(({ value }) => value.kind === "step")
      .flatMap(({ key: stepKey }) => store.attempts.latestOfStep.all({ runId, stepKey }));
  const children = calls.flatMap(({ key: stepKey, value }) =>
    value.kind === "call" && store.runs.childOfStep.get({ runId, stepKey }) || []
  );

  const stopped = lastAttempts().filter((last) => last.error && !last.lateResult);
  // An output goes to a child's step if none of the run's own has stopped.
  const isForChild = children.length > 0 &&
    !stopped.some(({ stepKey }) => stepKey === (bypass?.stepKey ?? stepKey));
  if (bypass && !isForChild) bypassWithOutput(tx, bypass, stopped, failedStepKey);
  if (unknownOutcome === "repeat" && failedStepKey) allowUnclaimed(store, runId, failedStepKey);

  for (const { key, value } of unknownOutcome === "repeat" ? historyOf(store, runId) : []) {
    if (value.before_throw) markBeforeThrow(tx, runId, key, false);
  }

  queueFunction(tx, runId);
  for (const { key } of calls) store.results.delete.run({ runId, key });
  const steps = lastAttempts();
  for (const last of steps) {
    const { stepKey, attempt, lateResult } = last;
    if (lateResult) recordAsDone(tx, last, lateResult.output);
    else {setCallState(store, runId, stepKey, {
        kind: "step",
        status: "ready",
        attempt: attempt + 1,
      });}
  }
  const cancelRevision = calls.find(({ key }) => key === CANCEL_KEY)?.revision ?? Infinity;
  const ofCleanup = new Set(
    calls.filter(({ revision }) => revision > cancelRevision).map(({ key }) => key),
  );
  let childBypass = isForChild ? bypass : undefined;
  for (const child of children.filter(({ parentStepKey }) => !ofCleanup.has(parentStepKey!))) {
    if (child.status === "succeeded") {
      childEnded(tx, child);
      continue;
    }
    setCallState(store, runId, child.parentStepKey!, { kind: "call", status: "waiting" });
    reopenRun(tx, child.id, { ...reopening, bypass: childBypass });
    childBypass = undefined;
  }
  const held = steps.find((last) => !last.lateResult && !mayRepeat(last, reopening));
  if (held) failRunAt(tx, runId, held.stepKey, `it did not finish. ${OUTCOME_UNKNOWN}`);
}

export function childEnded(tx: Tx, child: Run): void {
  const error = childFailure(tx, child);
  const state = error
    ? failed("call", error, child.status === "timed_out")
    : succeeded("call", runValue(tx.store, child.id, "output"));
  tellFunction(tx, child.parentId!, child.parentStepKey!, state);
}

function recordAsDone(tx: Tx, { runId, stepKey, effect }: Attempt, output: Json | undefined): void {
  const id = queueAttempt(tx, { ...stepAt(runId, stepKey), kind: "task", effect });
  const attempt = tx.store.attempts.byId.one({ id });
  completeAttempt(tx, attempt, { output });
  callSucceeded(tx, attempt, output);
}

/**
 * A worker stops at an `at_most_once` result that its code never asks for. Force lets it pass, with
 * the other results of that step in a loop or a map.
 */
function allowUnclaimed(store: Store, runId: string, stoppedKey: string): void {
  if (!stateOf(store, runId, stoppedKey)?.effect) return;
  const withoutCounts = (key: string) => key.replace(/\[\d+\]|#\d+/g, "");
  for (const { key, value } of historyOf(store, runId)) {
    if (!value.effect || withoutCounts(key) !== withoutCounts(stoppedKey)) continue;
    store.results.amend.run({ runId, key, value: { ...value, effect: undefined } });
  }
}

/** The fork has the outcomes that came before that of the call `at`. */
export async function prepareFork(
  store: Store,
  original: Run,
  { at, input }: ForkRequest,
): Promise<PreparedFork> {
  const { id: fromRunId, project, definitionId } = original;
  // A fork has no record of which of the steps that it inherited may not be repeated.
  const step = { runId: fromRunId, stepKey: at };
  const isOwn = store.attempts.latestEnd.get(step) ?? store.runs.childOfStep.get(step);
  if (!isOwn || !stateOf(store, fromRunId, at)) {
    throw noSuchStep(original, at, recentSteps(store, fromRunId).map(({ stepKey }) => stepKey));
  }
  if (input !== undefined) throw takesNoInput(at);
  const keptKeys = await outcomesBefore(store, fromRunId, at);
  const key = findVersion(store, project, definitionId, undefined)!;
  const runInput = runValue(store, fromRunId, "input");
  checkInput(settingsOf(store, key), runInput);
  const copies = await copiesOfResults(store, fromRunId, (key) => keptKeys.has(key));
  const restoreState = await stateBefore(store, fromRunId, (stepKey) => keptKeys.has(stepKey));

  return {
    stepKey: at,
    notes: [],
    children: [],
    copies,
    repeats: ({ topKey }) => !keptKeys.has(topKey),
    start: (tx, { onCreated, ...rest }) =>
      startCodeRun(tx, key, {
        ...rest,
        definitionId,
        input: runInput,
        onCreated(run) {
          onCreated?.(run);
          restoreState(run.id);
        },
      }),
  };
}

async function outcomesBefore(store: Store, runId: string, at: string): Promise<Set<string>> {
  const keys = new Set<string>();
  for await (const page of pagesOfHistory(store, runId)) {
    for (const { key, value } of page) {
      if (key === at) return keys;
      if (key === CANCEL_KEY) {
        const message =
          `Step "${at}" is part of the run's clean-up, which a fork does not begin in`;
        throw new RaylineError({ code: "conflict", message, hint: "Fork at an earlier step" });
      }
      if (isOutcome(value)) keys.add(key);
    }
  }
  return keys;
}

/** The daemon cannot see the new code, so whether it fits the history shows only in replay. */
export function prepareMove(store: Store, run: Run, version?: number): MovePlan {
  const { id, project, definitionId } = run;
  const to = findVersion(store, project, definitionId, version);
  if (!to) throw definitionNotFound(project, definitionId, version);
  checkInput(settingsOf(store, to), runValue(store, id, "input"));
  return {
    children: [],
    apply(tx, now) {
      store.runs.setVersion.run({ id, version: to.version, cursor: now.cursor! });
      store.attempts.setVersionOfLive.run({ runId: id, version: to.version });
      announceWork(tx, { ...now, definitionVersion: to.version }, "worker");
      return { changed: [], warnings: [], obstacles: [] };
    },
  };
}
