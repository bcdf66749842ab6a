import { RaylineError } from "../base/errors.ts";
import { pacer } from "../base/event_loop.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { ListMark, PageRequest } from "../store/traces/trace_page.ts";
import type { TraceKey, TraceRow } from "../store/traces/traces.ts";
import type { Pipeline } from "./pipeline.ts";
import { scoreSummaryOf } from "./scores.ts";
import { searchTraces } from "./search.ts";
import { type Span, spanToWire } from "./span.ts";
import { type Trace, traceToWire } from "./summary.ts";

/** The spans come by start time, each read as it is asked for, so a long trace fills no memory. */
export function readTrace(
  { keeper }: Pipeline,
  key: TraceKey,
): { trace: Trace; spans: Iterable<Span> } {
  return keeper.read((store) => {
    const row = store.traces.find.get(key);
    if (!row) {
      throw new RaylineError({ code: "not_found", message: `trace "${key.traceId}" not found` });
    }
    const ids = store.spans.idsByStart.all({ trace: row.id });
    function* spans(): Generator<Span> {
      for (const id of ids) {
        const span = keeper.read((current) => current.spans.byId.get(id));
        if (span) yield spanToWire(key.traceId, span);
      }
    }
    return { trace: scoredTrace(store, key.project, row), spans: spans() };
  });
}

/** `userId` is the plain one. */
export async function listTraces(
  pipeline: Pipeline,
  { words, ...asked }: PageRequest & { words?: string },
  signal?: AbortSignal,
): Promise<(ListMark & { body: Trace })[]> {
  const { keeper } = pipeline;
  const plain = asked.userId;
  const userId = plain && keeper.read((store) => pipeline.redactorOf(store).userId(plain));
  const request = { ...asked, userId };
  const rows = words?.trim()
    ? await searchTraces({ keeper, pace: pacer(signal) }, words, request)
    : keeper.read((store) => store.tracePage(request));
  return keeper.read((store) =>
    rows.map((row) => ({ key: row.key, id: row.id, body: scoredTrace(store, asked.project, row) }))
  );
}

function scoredTrace(store: TraceStore, project: string, row: TraceRow): Trace {
  const summary = scoreSummaryOf(store, { project, traceId: row.traceId });
  return { ...traceToWire(row), score_summary: summary };
}
