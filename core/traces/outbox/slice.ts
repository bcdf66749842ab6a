import { explain } from "../../base/errors.ts";
import type { OutboxRow } from "../../store/outbox.ts";
import type { Store } from "../../store/store.ts";
import type { Pipeline } from "../pipeline.ts";
import type { NewSpan } from "../span.ts";
import type { SpanBatch } from "../span_batch.ts";
import { attemptSpans, runSpans, spansOfRow } from "./row_spans.ts";
import { inputKeyOf, RunView } from "./run_view.ts";

export const SLICE_CHARGES = 200;
/** Few, since an attempt may be large. */
const ROWS_READ_AHEAD = 32;

/** A range of the journal, by ordinals. */
export interface Slice {
  first: number;
  last: number;
}

export interface SliceResult {
  /** The last row that was written. It is before the slice's end if the batch filled up. */
  ordinal: number;
  problems: string[];
}

/** Writes the spans of a slice in one transaction, on either thread. */
export async function writeSlice(
  store: Store,
  pipeline: Pipeline,
  slice: Slice,
): Promise<SliceResult> {
  const result: SliceResult = { ordinal: slice.last, problems: [] };
  const views = new Map<string, RunView>();

  function viewOf(runId: string): RunView | undefined {
    const run = views.has(runId) ? undefined : store.outbox.run.get({ id: runId });
    if (run) views.set(runId, new RunView(store, run));
    return views.get(runId);
  }

  function addSpans(batch: SpanBatch, row: OutboxRow): void {
    const { runId } = row;
    const view = viewOf(runId);
    if (!view || !pipeline.keeps(view.run.project, view.run.traceId)) return;
    try {
      for (const span of spansOfRow(view, row)) batch.add(span);
    } catch (error) {
      // A value can nest too deeply to be walked, and its row must not hold up all that follow.
      if (!(error instanceof RangeError)) throw error;
      result.problems.push(`A span of run ${runId} is left out: ${explain(error)}`);
    }
  }

  /** Saves round trips to PostgreSQL. On SQLite it does nothing. */
  function readAhead(batch: SpanBatch, rows: OutboxRow[]): void {
    const { run, inputUpTo, attempt } = store.outbox;
    const unseen = () => rows.filter(({ runId }) => !views.has(runId));
    inputUpTo.prefetch(() => unseen().map(({ runId }) => inputKeyOf(runId)));
    run.prefetch(() => unseen().map(({ runId }) => ({ id: runId })));
    batch.expect(() => rows.flatMap(({ runId }) => viewOf(runId)?.run ?? []));
    attempt.prefetch(() =>
      rows.filter(({ kind }) => kind.startsWith("step_"))
        .map(({ runId, payload }) => ({
          runId,
          stepKey: payload.step_key,
          attempt: payload.attempt,
        }))
    );
    store.runValues.byName.prefetch(() =>
      rows.filter(({ kind }) => kind === "run_ended").map(({ runId }) => ({
        runId,
        name: "output",
      }))
    );
  }

  await pipeline.write((batch) =>
    store.reading(() => {
      const rows = store.outbox.rows.all(slice);
      for (const [index, row] of rows.entries()) {
        if (batch.isFull) return void (result.ordinal = row.ordinal - 1);
        if (index % ROWS_READ_AHEAD === 0) {
          readAhead(batch, rows.slice(index, index + ROWS_READ_AHEAD));
        }
        addSpans(batch, row);
      }
    })
  );
  return result;
}

/** Writes the spans of attempts whose charge has no journal row. Resolves with the last one's id. */
export function writeCharges(store: Store, pipeline: Pipeline, after: number): Promise<number> {
  return pipeline.write((batch) => {
    let lastId = after;
    const charges = store.outbox.charges.all({ after, limit: SLICE_CHARGES });
    for (const { id, runId, stepKey, attempt } of charges) {
      if (batch.isFull) break;
      lastId = id;
      const view = new RunView(store, store.outbox.run.one({ id: runId }));
      const spans = [...attemptSpans(view, store.outbox.attempt.one({ runId, stepKey, attempt }))];
      // An ended run's span has its cost too.
      if (view.run.endedMs !== undefined) spans.push(...runSpans(view));
      for (const span of spans) addUnlessTooDeep(batch, span);
    }
    return lastId;
  });
}

/** A span that nests too deeply was already reported when its journal row was written. */
function addUnlessTooDeep(batch: SpanBatch, span: NewSpan): void {
  try {
    batch.add(span);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
}
