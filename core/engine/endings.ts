// How a run of any form ends.
//
// Its steps are stopped and its children cancelled at once. Most runs end in that same command.
// One that has a clean-up, or a child with one, stays `running` and keeps its `ending` for later:
//
//   pending    until the stopped steps' processes are gone and the children have ended
//   running    the form runs the clean-up's steps, under no limit, and calls `endRun` when it is done
//   succeeded, failed, stopped, skipped    the run has ended as it was going to
//
// So `run_ended` always comes after the clean-up, and whatever waits for a run's end waits for both.
//
// A large `foreach` has more items than one command can end. Those that it had not offered yet are
// in no queue, so they cannot start, and a timer ends them a slice at a time after the run has ended.

import { RaylineError } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import type { Json } from "../base/json.ts";
import type { StepError } from "../store/attempts.ts";
import type { CleanupEnd, Ending, Run, RunStatus } from "../store/runs.ts";
import type { Engine, Tx } from "./engine.ts";
import { tellForm } from "./form.ts";
import { record } from "./journal.ts";
import { releasePlaces, releasePlacesOfSteps } from "./limits/places.ts";
import { getRun, runningChildren, takesSteps } from "./runs.ts";
import { setTimer } from "./timers.ts";

const CANCELLED: Ending = { status: "cancelled", error: "run cancelled" };
const ITEMS_PER_COMMAND = 1000;

/** For a run that is cleaning up, this says how the clean-up came out. */
export function endRun(tx: Tx, runId: string, given: Ending & { output?: Json }): void {
  const { output, ...ending } = given;
  const { store } = tx;
  const run = getRun(store, runId);
  if (!takesSteps(run)) return;
  if (run.ending) {
    const status = ending.status === "succeeded" ? "succeeded" : "failed";
    return endCleanup(tx, run, { status, error: ending.error });
  }
  if (output !== undefined) store.runValues.set.run({ runId, name: "output", value: output });
  const children = runningChildren(tx.store, run);
  if (needsCleanup(tx, run, ending, children)) {
    stopSteps(tx, runId, ending);
    store.runs.beginCleanup.run({ id: runId, ending, nowMs: tx.nowMs });
    record(tx, runId, {
      kind: "run_stopping",
      payload: { status: ending.status, error: ending.error, by: ending.by },
    });
    startCleanupWhenReady(tx, runId);
  } else {
    finish(tx, run, ending);
  }
  for (const { id } of children) cancelRun(tx, id, false, ending.by);
}

/**
 * Changes nothing in a run that is cleaning up, unless it is forced: then no clean-up goes on.
 * `by` is not read from the command, since an answer can end a run and so cancel its children.
 */
export function cancelRun(tx: Tx, runId: string, isForced = false, by?: string): void {
  if (!getRun(tx.store, runId).ending) endRun(tx, runId, { ...CANCELLED, by });
  const run = getRun(tx.store, runId);
  if (!isForced || !run.ending) return;
  endCleanup(tx, run, { status: run.cleanupStatus === "running" ? "stopped" : "skipped", by });
}

/** Call whenever something has ended that a pending clean-up may be waiting for. */
export function startCleanupWhenReady(tx: Tx, runId: string): void {
  // The form may be in the middle of the decision that ended the run.
  tx.deferred.push(() => {
    const { store, forms } = tx;
    const run = getRun(store, runId);
    if (run.cleanupStatus !== "pending" || !run.ending) return;
    // A step that is still dying could take again what the clean-up releases.
    if (store.queue.withProcess.get({ runId }) || runningChildren(tx.store, run).length > 0) return;
    if (!forms[run.form].hasCleanup(store, run, run.ending.status)) {
      return finish(tx, run, run.ending);
    }
    store.runs.setCleanup.run({ id: runId, status: "running" });
    record(tx, runId, { kind: "run_cleanup_started", payload: { status: run.ending.status } });
    tellForm(tx, runId, { kind: "cleanup_due", ending: run.ending });
  });
}

/** Whether ending the run now would leave anything to do, in it or below it. */
function needsCleanup(
  tx: Tx,
  run: Run,
  { status }: Ending,
  children = runningChildren(tx.store, run),
): boolean {
  return tx.forms[run.form].hasCleanup(tx.store, run, status) ||
    children.some((child) => needsCleanup(tx, child, CANCELLED));
}

function endCleanup(tx: Tx, run: Run, end: CleanupEnd): void {
  const children = runningChildren(tx.store, run);
  const ending = run.ending!;
  const hadCleanup = end.status === "failed" ||
    tx.forms[run.form].hasCleanup(tx.store, run, ending.status);
  finish(tx, run, ending, hadCleanup ? end : undefined);
  // An ended run has no running child, so theirs cannot be waited for.
  for (const { id } of children) cancelRun(tx, id, true, end.by);
}

/** An ended run holds nothing: no timer, no wait and no attempt that could start. */
function finish(tx: Tx, run: Run, ending: Ending, cleanup?: CleanupEnd): void {
  const { id: runId, parentId } = run;
  const { status, error, by } = ending;
  if (cleanup) record(tx, runId, { kind: "run_cleanup_ended", payload: { ...cleanup } });
  tellForm(tx, runId, { kind: "ending", status });
  stopSteps(tx, runId, ending);
  if (ending.hasCleanedUp) cleanup ??= { status: "succeeded" };
  if (run.ending || cleanup) tx.store.runs.endCleanup.run({ id: runId, ...cleanup });
  tx.store.runs.end.run({ id: runId, ...ending, nowMs: tx.nowMs });
  record(tx, runId, { kind: "run_ended", payload: { status, error, by } });
  releasePlaces(tx, { runId });
  tx.announce(`ended:${runId}`);
  if (parentId !== undefined) tx.deferred.push(() => tellParent(tx, parentId, runId));
}

function stopSteps(tx: Tx, runId: string, { status }: Ending): void {
  const { store, nowMs, announce } = tx;
  if (store.attempts.anyLive.get({ runId })) {
    store.attempts.failOffered.run({ runId, error: cutOffBy(status), nowMs });
    endItems(tx, runId, status, nowMs, ITEMS_PER_COMMAND);
  }
  releasePlacesOfSteps(tx, runId);
  store.waits.deleteOfRun.run({ runId });
  store.timers.deleteOfRun.run({ runId });
  announce(`stopped:${runId}`);
}

function cutOffBy(status: RunStatus): StepError {
  return { class: "cancelled", message: `run ${status.replace("_", " ")}` };
}

function endItems(tx: Tx, runId: string, status: RunStatus, nowMs: number, limit: number): void {
  const error = cutOffBy(status);
  if (tx.store.attempts.failUnoffered.count({ runId, error, nowMs, limit }) < limit) return;
  setTimer(tx, { kind: "end_items", stepKey: runId, dueMs: tx.nowMs });
}

/** Ends more of the items that an ended run has left. The run may be gone, or have been retried. */
export function endMoreItems(tx: Tx, runId: string, limit = ITEMS_PER_COMMAND): void {
  const { status, endedMs } = tx.store.runs.byId.get({ id: runId }) ?? {};
  if (!status || endedMs === undefined) return;
  endItems(tx, runId, status, endedMs, limit);
  if (!tx.store.attempts.anyUnoffered.get({ runId })) tx.announce(`amended:${runId}`);
}

/** Resolves once an ended run has no live item. It does the timer's work, and shares it. */
export async function itemsEnded({ store, command }: Engine, runId: string): Promise<void> {
  const isEnded = () => store.runs.byId.get({ id: runId })?.endedMs !== undefined;
  while (isEnded() && store.attempts.anyUnoffered.get({ runId })) {
    await yieldToEventLoop();
    await command((tx) => endMoreItems(tx, runId));
  }
}

function tellParent(tx: Tx, parentId: string, childId: string): void {
  const parent = getRun(tx.store, parentId);
  if (parent.status !== "running") return;
  if (parent.cleanupStatus === "pending") return startCleanupWhenReady(tx, parentId);
  tellForm(tx, parentId, { kind: "child_ended", child: getRun(tx.store, childId) });
}

export function stillCleaningUp(runId: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `Run "${runId}" is cleaning up`,
    hint: "Wait for it to end, or stop the clean-up with a forced cancel",
    details: { reason: "cleaning_up" },
  });
}
