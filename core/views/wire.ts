// A run of either form, as `/v1/api` shows it. What has no value is left out, and is never null.

import { rfc3339 } from "../base/clock.ts";
import { isJsonObject } from "../base/json.ts";
import type { Core } from "../core.ts";
import { askOf } from "../engine/asks/asks.ts";
import { inputOf } from "../engine/attempts.ts";
import { describeRun } from "../forms/describe.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Entry } from "../store/journal.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { RunTimer } from "../store/timers.ts";
import type { Wait } from "../store/waits.ts";
import { activityOf } from "./activity.ts";
import { RUN_STATUSES } from "./runs.ts";

export function runToWire(store: Store, run: Run) {
  const { input, output, state = {} } = store.runValues.payloads
    .one({ runId: run.id, takesInput: true, takesOutput: run.status === "succeeded" });
  return { ...runHeadToWire(run), input: input ?? undefined, output, state };
}

/** All but its payloads. */
function runHeadToWire(run: Run) {
  const { index = 0, construct = "end", stepKey } = run.cursor ?? {};
  return {
    run_id: run.id,
    form: run.form,
    project: run.project,
    definition_id: run.definitionId,
    definition_version: run.definitionVersion,
    title: run.title,
    status: run.status,
    cursor: run.status === "running"
      ? { index, construct, step_key: stepKey }
      : { index, construct: "end" },
    error: run.error,
    cleanup: run.cleanupStatus &&
      { status: run.cleanupStatus, ending: run.ending?.status, error: run.cleanupError },
    correlation: run.correlation,
    trace_id: run.traceId,
    steps_used: run.stepsUsed,
    max_steps: run.maxSteps,
    cost_usd: run.costUsd,
    max_cost_usd: run.maxCostUsd,
    deadline_at: rfc3339(run.deadlineMs),
    idempotency_key: run.idempotencyKey,
    root_run_id: run.rootId,
    parent_run_id: run.parentId,
    parent_step_key: run.parentStepKey,
    depth: run.depth,
    started_by: run.startedBy,
    forked_from: run.forkedFromId === undefined
      ? undefined
      : { run_id: run.forkedFromId, step_key: run.forkedAt! },
    created_at: rfc3339(run.createdMs),
    updated_at: rfc3339(run.updatedMs),
    ended_at: rfc3339(run.endedMs),
  };
}

/** An ask's folder is stored relative to the project, and shown whole. */
function shownInputOf(store: Store, attempt: Attempt) {
  const input = inputOf(store, attempt) ?? undefined;
  if (attempt.askId === undefined || !isJsonObject(input) || typeof input.folder !== "string") {
    return input;
  }
  return { ...input, folder: store.paths.toAbsolute(input.folder) };
}

export function attemptToWire(store: Store, attempt: Attempt) {
  const { kind, status, createdMs, endedMs = createdMs } = attempt;
  return {
    run_id: attempt.runId,
    step_key: attempt.stepKey,
    attempt: attempt.attempt,
    kind: kind === "sleep" ? "wait" : kind === "function" ? "task" : kind,
    effect: attempt.effect,
    status: status === "waiting" ? "pending" : status,
    input: shownInputOf(store, attempt),
    output: attempt.output ?? undefined,
    error: attempt.error,
    usage: attempt.usage,
    cost_usd: attempt.costUsd,
    cost_is_estimated: attempt.isCostEstimated || undefined,
    priced_as: attempt.pricedAs,
    span_id: attempt.spanId,
    lease_owner: attempt.leaseOwner,
    lease_until: rfc3339(attempt.leaseUntilMs),
    started_at: rfc3339(attempt.startedMs),
    orphaned_at: rfc3339(attempt.orphanedMs),
    reclaim_until: rfc3339(attempt.reclaimUntilMs),
    ended_at: rfc3339(attempt.endedMs),
    // To mcpd, a wait becomes an attempt as it closes.
    created_at: rfc3339(kind === "wait" ? endedMs : createdMs),
  };
}

const MAX_UNREAD_MESSAGES = 20;

export function unreadMessagesToWire(store: Store, runId: string) {
  const unread = store.messages.unread.all({ runId, limit: MAX_UNREAD_MESSAGES })
    .map(({ agentId, seq, text }) => ({ agent_id: agentId, message_id: seq, text }));
  return unread.length > 0 ? unread : undefined;
}

export function workspacesToWire(store: Store, run: Run) {
  const workspaces = describeRun(store, run).workspaces();
  return workspaces.length > 0 ? workspaces : undefined;
}

export function timerToWire({ runId, stepKey, kind, dueMs }: RunTimer) {
  const shown = kind === "usage_limit" ? "sleep" : kind === "continue" ? "retry" : kind;
  return { run_id: runId, step_key: stepKey || undefined, kind: shown, due_at: rfc3339(dueMs) };
}

export function waitToWire(store: Store, wait: Wait) {
  const { runId, stepKey, kind, event, key = "", expiresMs } = wait;
  const ask = kind === "ask" ? askOf(store, wait) : undefined;
  return {
    run_id: runId,
    step_key: stepKey,
    event,
    key,
    expires_at: rfc3339(expiresMs),
    prompt: ask?.question,
    schema: ask?.schema,
    diff_at: ask?.showsDiff && stepKey,
  };
}

export function entryToWire(runId: string, { seq, kind, payload, atMs }: Entry) {
  return { run_id: runId, seq, kind, payload, at: rfc3339(atMs) };
}

/** A run without its payloads, and with what it is doing. */
export function summaryToWire(core: Core, run: Run) {
  return { ...runHeadToWire(run), present: activityOf(core, run) };
}

export function countsToWire(
  store: Store,
  project: string,
  definitionId?: string,
): Record<string, number> {
  const counts = store.views.counts.all({ project, definitionId });
  return Object.fromEntries(
    RUN_STATUSES.map((status) => [status, counts.find((row) => row.status === status)?.count ?? 0]),
  );
}
