import { explain } from "../../errors.ts";
import type { OutboxRow } from "../../store/outbox.ts";
import type { Store } from "../../store/store.ts";
import type { Pipeline } from "../pipeline.ts";
import type { SpanBatch } from "../span_batch.ts";
import { spansOfRow } from "./row_spans.ts";
import { RunView } from "./run_view.ts";

/** A stretch of the journal, by ordinals. */
export interface Slice {
  first: number;
  last: number;
}

export interface Landed {
  /** How far it came, which is short of the slice's end if the batch filled up. */
  ordinal: number;
  /** The endings of runs that still have a process, whose turn is charged when that has gone. */
  unsettled: Pick<OutboxRow, "ordinal" | "runId">[];
  problems: string[];
}

/** Writes the spans of a slice in one transaction. Either thread may be the one to do it. */
export function landSlice(store: Store, pipeline: Pipeline, slice: Slice): Landed {
  const landed: Landed = { ordinal: slice.last, unsettled: [], problems: [] };
  const views = new Map<string, RunView>();

  function viewOf(runId: string): RunView | undefined {
    const run = views.has(runId) ? undefined : store.outbox.run.get({ id: runId });
    if (run) views.set(runId, new RunView(store, run));
    return views.get(runId);
  }

  function land(batch: SpanBatch, row: OutboxRow): void {
    const { ordinal, runId, kind } = row;
    const view = viewOf(runId);
    if (!view || !pipeline.keeps(view.run.project, view.run.traceId)) return;
    try {
      for (const span of spansOfRow(view, row)) batch.add(span);
    } catch (error) {
      // A value can nest too deeply to be walked, and its row must not hold up all that follow.
      if (!(error instanceof RangeError)) throw error;
      landed.problems.push(`A span of run ${runId} is left out: ${explain(error)}`);
    }
    if (kind === "run_ended" && view.run.form === "state" && hasProcess(store, runId)) {
      landed.unsettled.push({ ordinal, runId });
    }
  }

  pipeline.write((batch) =>
    store.reading(() => {
      for (const row of store.outbox.rows.all(slice)) {
        if (batch.isFull) return void (landed.ordinal = row.ordinal - 1);
        land(batch, row);
      }
    })
  );
  return landed;
}

export function hasProcess(store: Store, runId: string): boolean {
  return store.outbox.processOfEndedAttempt.get({ runId }) !== undefined;
}
