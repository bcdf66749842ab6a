import type { Span, Trace } from "../../protocol/replies/traces.ts";
import { RaylineError } from "../base/errors.ts";
import { pacer } from "../base/event_loop.ts";
import { KiB } from "../base/limits.ts";
import type { Score } from "../store/traces/scores.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { ListKey, PageRequest } from "../store/traces/trace_page.ts";
import type { TraceKey, TraceRow } from "../store/traces/traces.ts";
import type { Pipeline } from "./pipeline.ts";
import { scorePage, scoreSummaryOf } from "./scores.ts";
import { searchTraces } from "./search.ts";
import { spanToWire } from "./span.ts";
import { traceToWire } from "./summary.ts";
import type { TraceDatabase } from "./trace_database.ts";

const MAX_SCORES_INCLUDED = 1000;
const PAGE_CHARS = 256 * KiB;
const USUAL_HEAD_CHARS = 256;

/** The spans come by start time and are read a page at a time, so a long trace fills no memory. */
export function readTrace(
  db: TraceDatabase,
  key: TraceKey,
  withScores: boolean,
): Promise<{ trace: Trace; scores?: Score[]; spans: AsyncIterable<Span> }> {
  return db.read((store) => {
    const row = store.traces.find.get(key);
    if (!row) {
      throw new RaylineError({ code: "not_found", message: `trace "${key.traceId}" not found` });
    }
    const unread = store.spans.idsByStart.all({ trace: row.id }).reverse();
    function nextPage({ spans }: TraceStore): Span[] {
      const page: Span[] = [];
      for (let chars = 0; chars < PAGE_CHARS && unread.length > 0; chars += USUAL_HEAD_CHARS) {
        const span = spans.byId.get(unread.pop()!);
        if (span) page.push(spanToWire(key.traceId, span));
        chars += (span?.inputText?.length ?? 0) + (span?.outputText?.length ?? 0);
      }
      return page;
    }
    async function* spans(firstPage: Span[]): AsyncGenerator<Span> {
      yield* firstPage;
      while (unread.length > 0) yield* await db.read(nextPage);
    }
    const scores = withScores
      ? scorePage(store, { ...key, limit: MAX_SCORES_INCLUDED }).map(({ body }) => body)
      : undefined;
    // The first page is read now, so that the spans of an ordinary trace agree with its summary.
    return { trace: scoredTrace(store, key.project, row), scores, spans: spans(nextPage(store)) };
  });
}

/** `userId` is the plain one. */
export async function listTraces(
  pipeline: Pipeline,
  { words, ...asked }: PageRequest & { words?: string },
  signal?: AbortSignal,
): Promise<(ListKey & { body: Trace })[]> {
  const { db } = pipeline;
  const plain = asked.userId;
  const userId = plain && await db.read((store) => pipeline.redactorOf(store).userId(plain));
  const request = { ...asked, userId };
  const rows = words?.trim()
    ? await searchTraces({ db, pace: pacer(signal) }, words, request)
    : await db.read((store) => store.tracePage(request));
  return db.read((store) =>
    rows.map((row) => ({ key: row.key, id: row.id, body: scoredTrace(store, asked.project, row) }))
  );
}

function scoredTrace(store: TraceStore, project: string, row: TraceRow): Trace {
  const summary = scoreSummaryOf(store, { project, traceId: row.traceId });
  return { ...traceToWire(row), score_summary: summary };
}
