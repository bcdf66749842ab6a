import { z } from "zod";
import { RaylineError } from "../base/errors.ts";
import { timeOrderedHex } from "../base/ids.ts";
import type { Json } from "../base/json.ts";
import { renderTitle, titleLine } from "../base/title.ts";
import type { Run, RunLimits } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { budgetOfRetry, budgetsOfRoot } from "./budgets.ts";
import { endMoreItems, stillCleaningUp } from "./endings.ts";
import type { Engine, Tx } from "./engine.ts";
import { Pin, type Reopening, tellForm } from "./form.ts";
import { record } from "./journal.ts";
import { enterRun, holdTimeoutIfWaiting } from "./limits/places.ts";
import { setTimer } from "./timers.ts";

export function getRun(store: Store, id: string): Run {
  const run = store.runs.byId.get({ id });
  if (!run) throw runNotFound(id);
  return run;
}

export function runningChildren(store: Store, { id, rootId }: Run): Run[] {
  return store.runs.runningDescendants.all({ rootId }).filter(({ parentId }) => parentId === id)
    .map((child) => getRun(store, child.id));
}

/** Whether the run may begin steps: its own, or those of its clean-up. */
export function takesSteps({ status, cleanupStatus }: Run): boolean {
  return status === "running" && cleanupStatus !== "pending";
}

export function runNotFound(id: string): RaylineError {
  return new RaylineError({ code: "not_found", message: `run "${id}" not found` });
}

/** Where a run comes from: a caller, or a step of its parent. */
export type Lineage =
  | {
    project: string;
    idempotencyKey?: string;
    correlation?: Run["correlation"];
    /** Replaces the one that the workflow would give. It is plain text, and no template. */
    title?: string;
    /** Set for a fork. */
    origin?: Pick<Run, "forkedFromId" | "forkedAt">;
    parent?: undefined;
  }
  | { parent: Run; stepKey: string };

type RunFields =
  & RunLimits
  & { configuredCostUsd: number | undefined }
  & Pick<Run, "id" | "form" | "definitionId" | "definitionVersion" | "cursor">
  & { /** The workflow's `title`. */ titleTemplate: string | undefined };

export function createRun(
  tx: Tx,
  { titleTemplate, ...own }: RunFields,
  lineage: Lineage,
  input: Json | undefined,
): Run {
  const { store, nowMs } = tx;
  const deadlineMs = own.timeoutMs && nowMs + own.timeoutMs;
  const fields = {
    ...own,
    ...!lineage.parent && budgetsOfRoot(tx.by, own),
    ...inherited(tx, own.id, lineage),
    title: titleOf(titleTemplate, lineage, input),
    deadlineMs,
    spanId: tx.random.hex(16),
  };
  const run = store.runs.add(fields, nowMs);
  const runId = own.id;
  if (input !== undefined) store.runValues.set.run({ runId, name: "input", value: input });
  if (deadlineMs) setTimer(tx, { runId, stepKey: "", kind: "run_timeout", dueMs: deadlineMs });
  const payload = {
    definition_id: own.definitionId,
    definition_version: own.definitionVersion,
    by: run.startedBy,
  };
  record(tx, runId, { kind: "run_started", payload });
  enterRun(tx, runId);
  return run;
}

/** A child with no title of its own has its parent's, so that its asks say what they are about. */
function titleOf(template: string | undefined, lineage: Lineage, input: Json | undefined) {
  if (lineage.parent) return renderTitle(template, input) ?? lineage.parent.title;
  return titleLine(lineage.title) ?? renderTitle(template, input);
}

function inherited({ random, nowMs, by }: Tx, id: string, lineage: Lineage) {
  if (lineage.parent) {
    const { project, correlation, traceId, rootId, depth, id: parentId, startedBy } =
      lineage.parent;
    const place = { parentId, parentStepKey: lineage.stepKey, depth: depth + 1 };
    return {
      project,
      correlation: { ...correlation, run_id: id },
      traceId,
      rootId,
      startedBy,
      ...place,
    };
  }
  const { project, idempotencyKey } = lineage;
  const correlation = { ...lineage.correlation, project, run_id: id };
  return {
    project,
    idempotencyKey,
    correlation,
    traceId: timeOrderedHex(random, nowMs, 32),
    rootId: id,
    depth: 0,
    startedBy: by?.name,
    ...lineage.origin,
  };
}

export function runValue(
  store: Store,
  runId: string,
  name: "input" | "output" | "state",
): Json | undefined {
  return store.runValues.byName.get({ runId, name })?.value;
}

/** Resume and retry: the run goes on under the same id, at its unfinished steps. */
export function reopenRun(
  tx: Tx,
  runId: string,
  reopening: Reopening = { unknownOutcome: "hold" },
): void {
  const { store } = tx;
  const before = getRun(store, runId);
  if (before.status === "succeeded") {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${runId}" has already completed`,
      hint: "Start a new run instead",
    });
  }
  if (store.upkeep.removal.get(before)) {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${runId}" is being deleted, so it cannot go on`,
    });
  }
  if (before.ending && reopening.bypass) throw stillCleaningUp(runId);
  if (before.cleanupStatus === "pending") return;
  // In a run that is cleaning up, it is the clean-up that goes on.
  if (!before.ending) {
    checkNotCleanedUp(tx, before, reopening);
    renewRun(tx, before, reopening.limits ?? {});
  }
  const payload = { previous_status: before.status, by: tx.by?.name };
  record(tx, runId, { kind: "run_reopened", payload });
  const { failedStepKey } = before;
  tellForm(tx, runId, { kind: "reopened", ...reopening, failedStepKey });
  // The person may have changed their plan or their account, so no turn waits for a usage limit.
  store.spend.deleteUsageLimits.run({ runId: tx.onlyRunId });
  for (const timer of store.timers.ofKind.all({ runId, kind: "usage_limit" })) {
    store.timers.delete.run(timer);
    tellForm(tx, runId, { kind: "retry_due", attempt: store.attempts.latestOfStep.one(timer) });
  }
}

/** Whether its clean-up has run, or a part of it has. */
export function hasCleanedUp({ cleanupStatus }: Pick<Run, "cleanupStatus">): boolean {
  return cleanupStatus === "succeeded" || cleanupStatus === "failed" || cleanupStatus === "stopped";
}

function checkNotCleanedUp(
  { store, forms }: Tx,
  run: Run,
  { unknownOutcome, bypass }: Reopening,
): void {
  if (!hasCleanedUp(run) || unknownOutcome === "repeat" || bypass?.kind === "goto") return;
  throw new RaylineError({
    code: "conflict",
    message: `Run "${run.id}" has cleaned up, so what its stopped steps relied on may be gone`,
    hint: (forms[run.form].describe(store, run.id).hasProcesses
      ? "Name the next state with --goto STATE: the one after a step that had its effect, or " +
        "one that sets things up again. "
      : "") +
      "To go on as it is, add --force" +
      `, which repeats any ${bypass ? "other " : ""}at_most_once step whose outcome is unknown`,
    details: { reason: "cleaned_up" },
  });
}

/** Whether a retry would change anything in a running run: a step is paused, or waits for a limit. */
export function isStalled({ store, forms }: Tx | Engine, run: Run): boolean {
  if (run.cleanupStatus === "pending") return false;
  return forms[run.form].describe(store, run.id).pausedAgent() !== undefined ||
    store.timers.ofKind.get({ runId: run.id, kind: "usage_limit" }) !== undefined;
}

/** The versions of the tree's unversioned subworkflows, as resolved when the root started. */
export function childPins(store: Store, rootId: string): Record<string, Pin> {
  return z.record(z.string(), Pin).default({}).parse(
    store.runValues.byName.get({ runId: rootId, name: "child_pins" })?.value,
  );
}

/** Sets the run to running with the `given` limits, and restarts its timeout. */
export function renewRun(tx: Tx, run: Run, given: RunLimits): void {
  const { id: runId } = run;
  // Items that its end has left must not be offered beside their new attempts.
  endMoreItems(tx, runId, Number.MAX_SAFE_INTEGER);
  const limits = newLimits(tx, run, given);
  const deadlineMs = limits.timeoutMs && tx.nowMs + limits.timeoutMs;
  tx.store.runs.reopen.run({ id: runId, ...limits, deadlineMs, nowMs: tx.nowMs });
  if (deadlineMs) setTimer(tx, { runId, stepKey: "", kind: "run_timeout", dueMs: deadlineMs });
  // One that never ended has its places or its turn already, or will get them in a change of limits.
  if (run.status === "running") holdTimeoutIfWaiting(tx, runId);
  else enterRun(tx, runId);
}

function newLimits({ by }: Tx, run: Run, given: RunLimits): RunLimits {
  const pick = (name: keyof RunLimits) => {
    const own = run[name];
    return run.parentId === undefined ? given[name] ?? own : own && Math.max(own, given[name] ?? 0);
  };
  return {
    maxSteps: pick("maxSteps"),
    maxCostUsd: budgetOfRetry(by, run, pick("maxCostUsd")),
    timeoutMs: pick("timeoutMs"),
  };
}
