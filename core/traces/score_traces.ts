import type { Scoring } from "../../protocol/replies/traces.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import type { JsonObject } from "../base/json.ts";
import { badField } from "../base/validation.ts";
import type { Score } from "../store/traces/scores.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { TraceKey } from "../store/traces/traces.ts";
import type { IngestParts } from "./ingest.ts";
import { type Scored, SCORERS } from "./scorers.ts";
import { putScore, scoreOf } from "./scores.ts";
import { spanToWire } from "./span.ts";
import { traceToWire } from "./summary.ts";

export interface ScoringRequest {
  project: string;
  traceIds: string[];
  scorerIds: string[];
  config: JsonObject;
  isDryRun: boolean;
}

export async function scoreTraces(parts: IngestParts, request: ScoringRequest): Promise<Scoring> {
  const { pipeline } = parts;
  const { project, config, isDryRun } = request;
  const judges = new Map(request.scorerIds.map((id, index) => {
    const scorer = SCORERS.get(id);
    if (scorer) return [id, scorer.judgeWith(config)];
    throw badField(["scorers", index], `must be one of ${[...SCORERS.keys()].join(", ")}`);
  }));
  const scores: Score[] = [];
  const skipped: Scoring["skipped"] = [];
  for (const traceId of new Set(request.traceIds)) {
    await pipeline.db.read((store) => {
      const scored = scoredOf(store, { project, traceId });
      for (const [scorerId, judge] of judges) {
        const verdict = scored ? judge(scored) : { skipped: "there is no such trace" };
        const ids = { scorer_id: scorerId, trace_id: traceId };
        if ("skipped" in verdict) skipped.push({ ...ids, reason: verdict.skipped });
        else {
          const sent = { ...ids, project, value: Number(verdict.passes), reason: verdict.reason };
          scores.push(scoreOf(parts, store, { source: "offline" }, sent));
        }
      }
    });
    await yieldToEventLoop();
  }
  const written = isDryRun ? [] : await pipeline.db.transact((store) => {
    // A trace may have been erased meanwhile.
    const kept = scores.filter(({ trace_id: traceId }) =>
      store.traces.find.get({ project, traceId })
    );
    for (const score of kept) putScore(pipeline, store, score);
    return kept;
  });
  const traces = new Set(scores.map(({ trace_id }) => trace_id));
  return { traces_scored: traces.size, scores_written: written.length, scores, skipped };
}

function scoredOf({ traces, spans }: TraceStore, key: TraceKey): Scored | undefined {
  const row = traces.find.get(key);
  if (!row) return undefined;
  const trace = traceToWire(row);
  const spanId = trace.root_span_id;
  const root = spanId === undefined ? undefined : spans.find.get({ trace: row.id, spanId });
  return {
    trace,
    answer: root && spanToWire(key.traceId, root).output,
    toolOutcomes: (name) =>
      spans.toolOutcomes.all({ trace: row.id, name }).map((one) => one.status),
  };
}
