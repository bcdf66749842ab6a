// The spans of what the engine does itself: waits, sleeps and skips.

import type { Json, JsonObject } from "../../base/json.ts";
import { bodyOfRun } from "../../forms/step/definitions.ts";
import type { StepError } from "../../store/attempts.ts";
import type { Entry } from "../../store/journal.ts";
import type { Run } from "../../store/runs.ts";
import type { NewSpan } from "../span.ts";
import { spanErrorOf } from "./attempt_spans.ts";
import type { RunView, SpanFields } from "./run_view.ts";

type WaitEnd = Pick<SpanFields, "status" | "endMs" | "output" | "error"> & {
  eventId?: Json;
  detail?: Json;
};

/** `opened` is the wait's `run_waiting` row. */
export function waitSpan(view: RunView, opened: Entry, end: WaitEnd): NewSpan {
  return view.span({
    ...end,
    spanId: view.spanIdFor(opened.seq),
    name: opened.payload.step_key as string,
    kind: "workflow_wait_event",
    startMs: opened.atMs,
    attributes: { ...opened.payload, event_id: end.eventId },
    input: (end.detail as JsonObject | undefined)?.question,
  });
}

export function openWaitSpan(view: RunView, opened: Entry): NewSpan {
  const step = { runId: view.run.id, stepKey: opened.payload.step_key as string };
  const detail = view.run.form === "state" ? view.store.waits.byStep.get(step)?.detail : undefined;
  return waitSpan(view, opened, { status: "unset", detail });
}

/** `closed` is a `run_resumed` row, or the `step_failed` of a wait that timed out. */
export function* closedWaitSpans(view: RunView, closed: Entry): Generator<NewSpan> {
  const { store, run } = view;
  const step = { runId: run.id, stepKey: closed.payload.step_key as string };
  const opened = store.outbox.waitOpenedBefore.get({ ...step, seq: closed.seq });
  if (!opened) return;
  const attempt = store.attempts.latestOfStep.get(step);
  const end = { endMs: closed.atMs, detail: attempt?.input };
  yield waitSpan(
    view,
    opened,
    closed.kind === "run_resumed"
      ? { ...end, status: "ok", output: attempt?.output, eventId: closed.payload.event_id }
      : { ...end, status: "error", error: spanErrorOf(closed.payload as StepError) },
  );
}

/** `moved` is a `run_cursor` row that comes straight after the row of the position it leaves. */
export function* sleepSpans(view: RunView, moved: Entry): Generator<NewSpan> {
  const { store, run } = view;
  const { steps } = bodyOfRun(store, run as Run);
  const index = moved.payload.index as number;
  const isCutShort = moved.payload.construct === "end" && index < steps.length;
  const node = steps[isCutShort ? index : index - 1];
  if (node?.kind !== "sleep" && node?.kind !== "sleep_until") return;
  yield view.span({
    spanId: view.spanIdFor(moved.seq),
    name: node.id,
    kind: "workflow_sleep",
    status: isCutShort ? "cancelled" : "ok",
    startMs: store.outbox.timeOf.one({ runId: run.id, seq: moved.seq - 1 }).atMs,
    endMs: moved.atMs,
    attributes: { step_key: node.id },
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
