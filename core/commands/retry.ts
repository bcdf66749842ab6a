// A person's retry: the run goes on under the same id, at its unfinished steps.

import type { Actor } from "../base/actor.ts";
import { RaylineError } from "../base/errors.ts";
import type { Core } from "../core.ts";
import { checkWithinLimits } from "../engine/admission.ts";
import { checkMaySkip } from "../engine/asks/who.ts";
import { stillCleaningUp } from "../engine/endings.ts";
import type { Engine, Tx } from "../engine/engine.ts";
import type { Reopening } from "../engine/form.ts";
import { getRun, isStalled, renewRun, reopenRun } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { commandOrDryRun } from "./dry_run.ts";
import { stepsEnded } from "./runs.ts";

export interface Retry extends Omit<Reopening, "unknownOutcome"> {
  by: Actor;
  /** Whether to repeat an `at_most_once` step that may have had its effect. */
  isForced?: boolean;
  /** Only throws if it would be refused. */
  isDryRun?: boolean;
}

/** Gives the parts of its workflows that differ from what the run had pinned. */
export async function retryRun(
  { runtime, shutdown }: Core,
  runId: string,
  { by, limits = {}, isForced, isFresh, bypass, isDryRun }: Retry,
): Promise<string[]> {
  const { engine } = runtime;
  const { store, forms } = engine;
  shutdown.refuseIfClosing();
  const unfinished = unfinishedRuns(store, getRun(store, runId));
  checkRetryable(engine, runId);
  // A step that is still dying must not meet its own second attempt.
  await Promise.all(
    unfinished.filter(({ status }) => status !== "running").map(({ id }) =>
      stepsEnded(runtime, id)
    ),
  );
  const reloads = await Promise.all(
    unfinished.map((run) => forms[run.form].reload(store, run, bypass)),
  );
  await commandOrDryRun(engine, { by, isDryRun }, (tx) => {
    const reopened = checkRetryable(tx, runId);
    // Both before and after edits are picked up, since either copy may have the ask.
    const declaredWho = () =>
      unfinished.flatMap(({ id, form }) =>
        bypass ? forms[form].describe(store, id).declaredWho() : []
      );
    const pinnedWho = declaredWho();
    for (const { save } of reloads) save(tx);
    if (bypass) checkMaySkip(store, by, runId, [...pinnedWho, ...declaredWho()]);
    const root = getRun(store, runId);
    if (!root.ending && !reopened.some(({ id }) => id === runId)) renewRun(tx, root, limits);
    for (const { id } of reopened) {
      reopenAsAsked(tx, id, { limits, isForced, isFresh, bypass }, "refuse");
    }
    tx.runDeferred();
    for (const run of unfinishedRuns(store, getRun(store, runId))) checkWithinLimits(tx, run);
  });
  return reloads.flatMap(({ changed }) => changed);
}

/**
 * For a daemon's retry and for `ray --resume`. `unforced` is what becomes of a step whose outcome is
 * unknown if the person has said nothing of it.
 */
export function reopenAsAsked(
  tx: Tx,
  runId: string,
  { isForced, ...reopening }: Omit<Retry, "by">,
  unforced: "hold" | "refuse",
): void {
  // Several steps of unknown outcome are bypassed one retry at a time, so the others are held.
  const unknownOutcome = isForced ? "repeat" : reopening.bypass ? "hold" : unforced;
  reopenRun(tx, runId, { ...reopening, unknownOutcome });
}

/** The run, the children that it stands at, and so on. A child that was passed over stays as it is. */
function unfinishedRuns(store: Store, run: Run): Run[] {
  if (run.status === "succeeded") return [];
  const children = describeRun(store, run).currentChildren();
  return [run, ...children.flatMap((child) => unfinishedRuns(store, child))];
}

/** Gives the runs to reopen: this one if it has ended, and else those in its tree that are stalled. */
function checkRetryable(context: Tx | Engine, runId: string): Run[] {
  const run = getRun(context.store, runId);
  if (run.rootId !== runId) {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${runId}" is a step of another`,
      hint: `Retry its root, ${run.rootId}`,
    });
  }
  if (run.status !== "running") return [run];
  const stalled = unfinishedRuns(context.store, run).filter((one) => isStalled(context, one));
  if (stalled.length > 0) return stalled;
  if (run.ending) throw stillCleaningUp(runId);
  throw new RaylineError({
    code: "conflict",
    message: `Run "${runId}" is still going, and nothing in it is paused`,
  });
}
