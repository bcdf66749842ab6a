import type { JsonObject } from "../../base/json.ts";
import type { Usage } from "../../base/prices/usage.ts";
import type { StepError } from "../../store/attempts.ts";
import type { Entry } from "../../store/journal.ts";
import type { TracedAttempt } from "../../store/outbox.ts";
import type { SpanError, SpanStatus } from "../../store/traces/spans.ts";
import type { NewSpan } from "../span.ts";
import type { RunView } from "./run_view.ts";

/** The attempt that a journal row names. A subworkflow's step has none. */
export function attemptOf({ store, run }: RunView, payload: JsonObject): TracedAttempt | undefined {
  const stepKey = payload.step_key as string;
  return store.outbox.attempt.get({ runId: run.id, stepKey, attempt: payload.attempt as number });
}

export function spanErrorOf({ message, class: kind, details }: StepError): SpanError {
  return { message, kind, details };
}

/** The attempt's span and, once a prompt's turn has been paid for, the span of that turn. */
export function* attemptSpans(view: RunView, attempt: TracedAttempt): Generator<NewSpan> {
  const { spanId, stepKey, costUsd, endedMs: endMs } = attempt;
  const startMs = attempt.startedMs ?? attempt.leasedMs;
  if (startMs === undefined) return;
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
  const usage = attempt.usage as Usage | undefined;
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

export function statusOf({ endedMs, status, error, isEndedByLease }: TracedAttempt): SpanStatus {
  if (endedMs === undefined) return "unset";
  if (status === "succeeded") return "ok";
  // The run's end cut it short, which is no fault of the step's.
  return error?.class === "cancelled" && !isEndedByLease ? "cancelled" : "error";
}

/** A call is an instant until its result comes, which for one that was killed is never. */
export function* toolSpans(view: RunView, { kind, seq, atMs, payload }: Entry): Generator<NewSpan> {
  const agentId = payload.agent_id as string;
  const known = view.turns.get(agentId);
  const started = view.store.outbox.stepStartedBetween.get({
    runId: view.run.id,
    afterSeq: known?.seq ?? -1,
    seq,
    prefix: `${agentId}/`,
  });
  const parentId = started ? attemptOf(view, started.payload)?.spanId : known?.spanId;
  if (parentId === undefined) return;
  view.turns.set(agentId, { seq, spanId: parentId });
  yield view.span({
    spanId: view.spanIdFor(`tool ${payload.call_id}`),
    parent_span_id: parentId,
    name: payload.tool_name as string,
    kind: "tool_call",
    status: payload.is_error ? "error" : "ok",
    startMs: atMs - Number(payload.duration_ms ?? 0),
    endMs: atMs,
    is_event: kind === "tool_invocation",
    input: payload.detail || undefined,
    output: payload.output || undefined,
  });
}
