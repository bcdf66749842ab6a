// A run of either form, as `/v1/api` shows it. What has no value is left out, and is never null.

import { rfc3339 } from "../base/clock.ts";
import { sha256 } from "../base/ids.ts";
import type { Core } from "../core.ts";
import { inputOf } from "../engine/attempts.ts";
import type { Lease } from "../engine/claims.ts";
import { allResults } from "../forms/step/results.ts";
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
export function runHeadToWire(run: Run) {
  const { index = 0, construct = "end", stepKey } = run.cursor ?? {};
  return {
    run_id: run.id,
    form: run.form,
    project: run.project,
    definition_id: run.definitionId,
    definition_version: run.definitionVersion,
    status: run.status,
    cursor: run.status === "running"
      ? { index, construct, step_key: stepKey }
      : { index, construct: "end" },
    error: run.error,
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
    created_at: rfc3339(run.createdMs),
    updated_at: rfc3339(run.updatedMs),
    ended_at: rfc3339(run.endedMs),
  };
}

export function attemptToWire(store: Store, attempt: Attempt) {
  return {
    run_id: attempt.runId,
    step_key: attempt.stepKey,
    attempt: attempt.attempt,
    kind: attempt.kind,
    effect: attempt.effect,
    status: attempt.status,
    input: inputOf(store, attempt) ?? undefined,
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
    created_at: rfc3339(attempt.createdMs),
  };
}

export function timerToWire({ runId, stepKey, kind, dueMs }: RunTimer) {
  return { run_id: runId, step_key: stepKey || undefined, kind, due_at: rfc3339(dueMs) };
}

export function waitToWire({ runId, stepKey, event, key = "", expiresMs, detail }: Wait) {
  return {
    run_id: runId,
    step_key: stepKey,
    event,
    key,
    expires_at: rfc3339(expiresMs),
    prompt: detail?.question as string | undefined,
  };
}

export function entryToWire(runId: string, { seq, kind, payload, atMs }: Entry) {
  return { run_id: runId, seq, kind, payload, at: rfc3339(atMs) };
}

/** With the revision of the run's results that its worker has, it carries only the later ones. */
export function leaseToWire(
  store: Store,
  { id, run, attempt, expiresMs, isStarted }: Lease,
  revision?: number,
) {
  const { takesRunInput: takesInput } = attempt;
  const ofRun = store.runValues.payloads.one({ runId: run.id, takesInput });
  const { input } = takesInput ? ofRun : store.attempts.inputOf.one(attempt);
  return {
    lease_id: id,
    run_id: run.id,
    project: run.project,
    definition_id: run.definitionId,
    definition_version: run.definitionVersion,
    step_key: attempt.stepKey,
    kind: attempt.kind,
    attempt: attempt.attempt,
    effect: attempt.effect,
    started: isStarted || undefined,
    expires_at: rfc3339(expiresMs),
    deadline_ms: attempt.timeoutMs,
    idempotency_key: sha256(`${run.id}:${attempt.stepKey}`),
    input: input ?? undefined,
    prior: revision === undefined ? allResults(store, run.id) : undefined,
    new_results: revision === undefined
      ? undefined
      : store.results.after.all({ runId: run.id, revision }),
    state: ofRun.state ?? {},
    correlation: run.correlation,
    trace_id: run.traceId,
    span_id: attempt.spanId,
    parent_span_id: run.spanId,
  };
}

/** A run without its payloads, and with its present. */
export function summaryToWire(
  { store, clock, sightings }: Core,
  run: Run,
) {
  return {
    ...runHeadToWire(run),
    present: activityOf(
      store,
      run,
      (run, stepKey) => sightings.hasWorker(run, stepKey, clock.nowMs()),
    ),
  };
}

export function countsToWire(
  store: Store,
  project: string,
  definitionId?: string,
): Record<string, number> {
  const counts = store.console.counts.all({ project, definitionId });
  return Object.fromEntries(
    RUN_STATUSES.map((status) => [status, counts.find((row) => row.status === status)?.count ?? 0]),
  );
}
