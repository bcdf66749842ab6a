// A journal row says which spans have changed. What they hold is read from the run as it stands
// now, so a replay writes the same again, and what began and ended between two drains is written once.

import type { Entry } from "../../store/journal.ts";
import type { NewSpan } from "../span.ts";
import { attemptOf, attemptSpans, toolSpans } from "./attempt_spans.ts";
import { refusedChildSpans, skipSpan, sleepSpans, waitSpan, waitSpans } from "./position_spans.ts";
import { runSpans } from "./run_spans.ts";
import type { RunView } from "./run_view.ts";

export function spansOfRow(view: RunView, row: Entry): Iterable<NewSpan> {
  switch (row.kind) {
    case "run_started":
    case "run_reopened":
      return runSpans(view);
    case "run_ended":
      return row.payload.status === "succeeded" ? runSpans(view) : cutShortSpans(view, row);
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

function stepSpans(view: RunView, row: Entry): Iterable<NewSpan> {
  const attempt = attemptOf(view, row.payload);
  if (!attempt) return refusedChildSpans(view, row);
  if (attempt.kind === "wait") return [waitSpan(view, attempt)];
  const isToldByItsStart = row.kind === "step_leased" && attempt.startedMs !== undefined;
  return isToldByItsStart ? [] : attemptSpans(view, attempt);
}

/** A run that does not succeed closes all that it had open. */
function* cutShortSpans(view: RunView, { atMs }: Entry): Generator<NewSpan> {
  const { outbox } = view.store;
  const runId = view.run.id;
  yield* runSpans(view);
  for (const step of outbox.attemptsCutAt.all({ runId, atMs })) {
    const attempt = outbox.attempt.one({ runId, ...step });
    yield* attempt.kind === "wait" ? [waitSpan(view, attempt)] : attemptSpans(view, attempt);
  }
}
