import { runValue } from "../../engine/runs.ts";
import type { RunStatus } from "../../store/runs.ts";
import type { SpanStatus } from "../../store/traces/spans.ts";
import type { NewSpan } from "../span.ts";
import { RunView } from "./run_view.ts";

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
    input: view.inputForSteps.isLarger
      ? runValue(store, run.id, "input")
      : view.inputForSteps.value,
    output: isEnded ? runValue(store, run.id, "output") : undefined,
  });
}
