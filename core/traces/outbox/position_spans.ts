// The spans of what the engine does itself: waits, sleeps and skips.

import { isJsonObject } from "../../base/json.ts";
import type { StepError } from "../../store/attempts.ts";
import type { Entry } from "../../store/journal.ts";
import type { TracedAttempt } from "../../store/outbox.ts";
import type { NewSpan } from "../span.ts";
import { spanErrorOf, statusOf } from "./attempt_spans.ts";
import type { RunView } from "./run_view.ts";

/** As the wait stands now. `row` is any of the rows about it. */
export function* waitSpans(view: RunView, row: Entry): Generator<NewSpan> {
  const step = { runId: view.run.id, stepKey: row.payload.step_key as string };
  const attempt = view.store.outbox.waitAt.get({ ...step, seq: row.seq });
  if (attempt) yield waitSpan(view, attempt);
}

export function waitSpan(view: RunView, attempt: TracedAttempt): NewSpan {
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
export function* sleepSpans(view: RunView, { seq }: Entry): Generator<NewSpan> {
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

export function skipSpan(view: RunView, row: Entry): NewSpan {
  const attributes = { step_key: row.payload.step_key, result: false };
  const kind = "workflow_conditional_eval";
  return view.span({ ...instantOf(view, row), kind, status: "ok", attributes });
}

/** A subworkflow that failed before it had a child, whose rows would have told of it. */
export function* refusedChildSpans(view: RunView, row: Entry): Generator<NewSpan> {
  const stepKey = row.payload.step_key as string;
  if (view.store.runs.childOfStep.get({ runId: view.run.id, stepKey })) return;
  yield view.span({
    ...instantOf(view, row),
    kind: "workflow_step",
    status: "error",
    attributes: { step_key: stepKey },
    error: spanErrorOf(row.payload as StepError),
  });
}

function instantOf(view: RunView, { seq, atMs, payload }: Entry) {
  const name = payload.step_key as string;
  return { spanId: view.spanIdFor(seq), name, startMs: atMs, endMs: atMs };
}
