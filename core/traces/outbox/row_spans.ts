// A journal row says which spans have changed. What they hold is read from the run as it stands
// now, so a replay writes the same again, and what began and ended between two drains is written once.

import { isJsonObject } from "../../base/json.ts";
import type { StepError } from "../../store/attempts.ts";
import type { OutboxRow, TracedAttempt } from "../../store/outbox.ts";
import type { RunStatus } from "../../store/runs.ts";
import type { SpanError, SpanStatus } from "../../store/traces/spans.ts";
import type { NewSpan } from "../span.ts";
import { RunView } from "./run_view.ts";

export function spansOfRow(view: RunView, row: OutboxRow): Iterable<NewSpan> {
  switch (row.kind) {
    case "run_started":
    case "run_reopened":
      return runSpans(view);
    case "run_ended":
      return row.payload.status === "succeeded" ? runSpans(view) : cutShortSpans(view, row);
    case "run_stopping":
      return cutShortSpans(view, row);
    case "run_cleanup_ended":
      return row.payload.status === "succeeded" ? [] : cutShortSpans(view, row);
    case "run_cursor":
      return sleepSpans(view, row);
    case "run_waiting":
    case "run_resumed":
      return waitSpans(view, row);
    case "step_skipped":
      return [skipSpan(view, row)];
    case "tool_invocation":
    case "tool_result":
      return toolSpans(view, row);
    default:
      return stepSpans(view, row);
  }
}

function stepSpans(view: RunView, row: OutboxRow): Iterable<NewSpan> {
  const attempt = attemptOf(view, row.payload);
  if (!attempt) return refusedChildSpans(view, row);
  if (attempt.kind === "wait") return [waitSpan(view, attempt)];
  const isToldByItsStart = row.kind === "step_leased" && attempt.startedMs !== undefined;
  return isToldByItsStart ? [] : attemptSpans(view, attempt);
}

/** A run that does not succeed closes all that it had open. */
function* cutShortSpans(view: RunView, { atMs }: OutboxRow): Generator<NewSpan> {
  const { outbox } = view.store;
  const runId = view.run.id;
  yield* runSpans(view);
  for (const step of outbox.attemptsCutAt.all({ runId, atMs })) {
    const attempt = outbox.attempt.one({ runId, ...step });
    yield* attempt.kind === "wait" ? [waitSpan(view, attempt)] : attemptSpans(view, attempt);
  }
}

const STATUS_OF_RUN: Record<RunStatus, SpanStatus> = {
  running: "unset",
  succeeded: "ok",
  failed: "error",
  timed_out: "error",
  cancelled: "cancelled",
};

/** The run's span and, for a child, the span of the step that it is in its parent. */
export function* runSpans(view: RunView): Generator<NewSpan> {
  const { run, store } = view;
  const isEnded = run.endedMs !== undefined;
  const valueOf = (name: "input" | "output") =>
    store.runValues.byName.get({ runId: run.id, name })?.value;
  const attributes = {
    definition_id: run.definitionId,
    definition_version: run.definitionVersion,
    cost_usd: isEnded ? run.costUsd : undefined,
  };
  const shared = {
    status: STATUS_OF_RUN[run.status],
    startMs: run.createdMs,
    endMs: run.endedMs,
    error: run.error === undefined ? undefined : { message: run.error, kind: run.status },
    isCurrent: true,
  };
  const parent = run.parentId === undefined
    ? undefined
    : store.outbox.run.get({ id: run.parentId });
  const stepSpanId = run.parentId && view.spanIdFor("subworkflow");
  if (parent && stepSpanId) {
    const stepKey = run.parentStepKey ?? "";
    yield new RunView(store, parent).span({
      ...shared,
      spanId: stepSpanId,
      name: stepKey,
      kind: "workflow_step",
      attributes: { step_key: stepKey, child_run_id: run.id, ...attributes },
    });
  }
  yield view.span({
    ...shared,
    spanId: run.spanId,
    parent_span_id: stepSpanId,
    name: run.definitionId,
    kind: "workflow_run",
    attributes,
    input: view.inputForSteps.isLarger ? valueOf("input") : view.inputForSteps.value,
    output: isEnded ? valueOf("output") : undefined,
  });
}

/** The attempt that a journal row names. A subworkflow's step has none. */
function attemptOf(
  { store, run }: RunView,
  payload: OutboxRow["payload"],
): TracedAttempt | undefined {
  const stepKey = payload.step_key;
  return store.outbox.attempt.get({ runId: run.id, stepKey, attempt: payload.attempt });
}

function spanErrorOf({ message, class: kind, details }: StepError): SpanError {
  return { message, kind, details };
}

/** The attempt's span and, once a prompt's turn has been paid for, the span of that turn. */
export function* attemptSpans(view: RunView, attempt: TracedAttempt): Generator<NewSpan> {
  const { spanId, stepKey, costUsd, endedMs: endMs } = attempt;
  const startMs = attempt.startedMs ?? attempt.leasedMs;
  if (startMs === undefined || attempt.kind === "function") return;
  const status = statusOf(attempt);
  const runInput = attempt.takesRunInput ? view.inputForSteps : undefined;
  yield view.span({
    spanId,
    name: stepKey,
    kind: attempt.kind === "agent" ? "agent_run" : "workflow_step",
    status,
    startMs,
    endMs,
    attributes: {
      step_key: stepKey,
      attempt: attempt.attempt,
      usage: attempt.usage,
      cost_usd: costUsd,
      priced_as: attempt.pricedAs,
      input_from: runInput?.isLarger ? "run" : undefined,
    },
    input: runInput ? runInput.value : attempt.input,
    output: attempt.output,
    error: attempt.error && spanErrorOf(attempt.error),
  });
  // The user's workers send spans of their own for their calls to a model.
  if (attempt.executor !== "local" || costUsd === undefined) return;
  const usage = attempt.usage;
  yield view.span({
    spanId: view.spanIdFor(`turn ${spanId}`),
    parent_span_id: spanId,
    name: usage?.model ?? "turn",
    kind: "model_generation",
    status,
    startMs,
    endMs,
    model: usage?.model ?? undefined,
    usage,
    cost: {
      currency: "USD",
      total_cost: costUsd,
      is_estimated: Boolean(attempt.isCostEstimated),
      priced_as: attempt.pricedAs,
    },
  });
}

function statusOf({ endedMs, status, error, isEndedByLease }: TracedAttempt): SpanStatus {
  if (endedMs === undefined) return "unset";
  if (status === "succeeded") return "ok";
  // The run's end cut it short, which is no fault of the step's.
  return error?.class === "cancelled" && !isEndedByLease ? "cancelled" : "error";
}

/** A call is an instant until its result comes, which for one that was killed is never. */
function* toolSpans(view: RunView, { kind, seq, atMs, payload }: OutboxRow): Generator<NewSpan> {
  const agentId = payload.agent_id;
  const known = view.turns.get(agentId);
  const started = view.store.outbox.startedBetween.get({
    runId: view.run.id,
    afterSeq: known?.seq ?? -1,
    seq,
    agentId,
  });
  const parentId = (started ?? known)?.spanId;
  if (parentId === undefined) return;
  view.turns.set(agentId, { seq, spanId: parentId });
  yield view.span({
    spanId: view.spanIdFor(`tool ${payload.call_id}`),
    parent_span_id: parentId,
    name: payload.tool_name,
    kind: "tool_call",
    status: payload.is_error ? "error" : "ok",
    startMs: atMs - Number(payload.duration_ms ?? 0),
    endMs: atMs,
    is_event: kind === "tool_invocation",
    input: payload.detail || undefined,
    output: payload.output || undefined,
  });
}

// The spans of what the engine does itself: waits, sleeps and skips.

/** As the wait stands now. `row` is any of the rows about it. */
function* waitSpans(view: RunView, row: OutboxRow): Generator<NewSpan> {
  const step = { runId: view.run.id, stepKey: row.payload.step_key };
  const attempt = view.store.outbox.waitAt.get({ ...step, seq: row.seq });
  if (attempt) yield waitSpan(view, attempt);
}

function waitSpan(view: RunView, attempt: TracedAttempt): NewSpan {
  const { stepKey, firstSeq, lastSeq = firstSeq, input, error } = attempt;
  const payloadAt = (seq: number) =>
    view.store.outbox.entryAt.get({ runId: view.run.id, seq })?.payload;
  const status = statusOf(attempt);
  return view.span({
    spanId: view.spanIdFor(firstSeq),
    name: stepKey,
    kind: "workflow_wait_event",
    status,
    startMs: attempt.createdMs,
    endMs: attempt.endedMs,
    attributes: {
      ...payloadAt(firstSeq),
      event_id: status === "ok" ? payloadAt(lastSeq)?.event_id : undefined,
    },
    input: isJsonObject(input) ? input.question : undefined,
    output: attempt.output,
    error: status === "error" && error ? spanErrorOf(error) : undefined,
  });
}

/** `moved` is the `run_cursor` row that follows a sleep. */
function* sleepSpans(view: RunView, { seq }: OutboxRow): Generator<NewSpan> {
  const attempt = view.store.outbox.sleepEndedAt.get({ runId: view.run.id, seq });
  if (!attempt) return;
  yield view.span({
    spanId: view.spanIdFor(seq),
    name: attempt.stepKey,
    kind: "workflow_sleep",
    status: statusOf(attempt),
    startMs: attempt.createdMs,
    endMs: attempt.endedMs,
    attributes: { step_key: attempt.stepKey },
  });
}

function skipSpan(view: RunView, row: OutboxRow): NewSpan {
  const attributes = { step_key: row.payload.step_key, result: false };
  const kind = "workflow_conditional_eval";
  return view.span({ ...instantOf(view, row), kind, status: "ok", attributes });
}

/** A subworkflow that failed before it had a child, whose rows would have told of it. */
function* refusedChildSpans(view: RunView, row: OutboxRow): Generator<NewSpan> {
  const stepKey = row.payload.step_key;
  if (view.store.runs.childOfStep.get({ runId: view.run.id, stepKey })) return;
  yield view.span({
    ...instantOf(view, row),
    kind: "workflow_step",
    status: "error",
    attributes: { step_key: stepKey },
    error: spanErrorOf(row.payload),
  });
}

function instantOf(view: RunView, { seq, atMs, payload }: OutboxRow) {
  const name = payload.step_key;
  return { spanId: view.spanIdFor(seq), name, startMs: atMs, endMs: atMs };
}
