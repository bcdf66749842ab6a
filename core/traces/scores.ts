import type { Scoring } from "../../protocol/replies/traces.ts";
import type { SentScore } from "../../protocol/requests/traces.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { type Random, timeOrderedHex } from "../base/ids.ts";
import type { JsonObject } from "../base/json.ts";
import { badField } from "../base/validation.ts";
import { type Score, type ScoreFilters, type ScoreRow, scoreRow } from "../store/traces/scores.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { ListKey } from "../store/traces/trace_page.ts";
import type { TraceKey } from "../store/traces/traces.ts";
import type { Pipeline } from "./pipeline.ts";
import { KnownSecrets } from "../base/secrets/known_secrets.ts";
import { type ScorerInput, SCORERS } from "./scorers.ts";
import { spanToWire, timeOf } from "./span.ts";
import { traceToWire } from "./summary.ts";
import type { TraceDatabase } from "./trace_database.ts";

const TOP: ListKey = { key: Number.MAX_SAFE_INTEGER, id: 0 };

type ScoreDeps = { pipeline: Pipeline; random: Random };

export interface ScoreRequest extends ScoreFilters {
  project: string;
  after?: ListKey;
  limit: number;
}

/** The score as it is kept: redacted, and with its trace's correlation where it names none. */
export function scoreOf(
  { pipeline, random }: ScoreDeps,
  store: TraceStore,
  defaults: Pick<Score, "source">,
  { project, ...sent }: SentScore & { project: string },
): Score {
  const redactor = pipeline.redactorOf(store);
  const nowMs = pipeline.clock.nowMs();
  const trace = store.traces.find.get({ project, traceId: sent.trace_id });
  const known = new KnownSecrets(trace?.summary.secrets);
  const named = Object.entries(redactor.correlation({ ...sent.correlation, project }))
    .filter(([, id]) => id !== undefined);
  return {
    ...sent,
    score_id: sent.score_id ?? `scr_${timeOrderedHex(random, nowMs, 32)}`,
    source: sent.source ?? defaults.source,
    min: sent.min ?? 0,
    max: sent.max ?? 1,
    label: redactor.value(sent.label, known),
    reason: redactor.value(sent.reason, known),
    metadata: redactor.value(sent.metadata, known),
    timestamp: timeOf(sent.timestamp ?? nowMs * 1000),
    correlation: { ...trace?.summary.correlation, ...Object.fromEntries(named), project },
  };
}

/** Replaces any score with the same id. */
export function putScore(pipeline: Pipeline, store: TraceStore, row: ScoreRow): void {
  if (!pipeline.wasDeleted(row.project, row.traceId)) store.scores.put.run(row);
}

export function addScore(
  deps: ScoreDeps,
  sent: SentScore & { project: string },
): Promise<Score> {
  return deps.pipeline.db.transact((store) => {
    const score = scoreOf(deps, store, { source: "manual" }, sent);
    putScore(deps.pipeline, store, scoreRow(score));
    return score;
  });
}

export function listScores(db: TraceDatabase, request: ScoreRequest) {
  return db.read((store) => scorePage(store, request));
}

/** Newest first. */
export function scorePage(
  { scores }: TraceStore,
  request: ScoreRequest,
): (ListKey & { body: Score })[] {
  const { traceId, scorerId, after = TOP } = request;
  const page = traceId ? scores.pageOfTrace : scorerId ? scores.pageOfScorer : scores.page;
  return page.all({ ...request, ...after });
}

export function scoreSummaryOf(
  store: TraceStore,
  key: TraceKey,
): Record<string, number> | undefined {
  const means = store.scores.means.all(key).map(({ scorerId, mean }) => [scorerId, mean]);
  return means.length > 0 ? Object.fromEntries(means) : undefined;
}

export interface ScoringRequest {
  project: string;
  traceIds: string[];
  scorerIds: string[];
  config: JsonObject;
  isDryRun: boolean;
}

export async function scoreTraces(deps: ScoreDeps, request: ScoringRequest): Promise<Scoring> {
  const { pipeline } = deps;
  const { project, config, isDryRun } = request;
  const evaluators = new Map(request.scorerIds.map((id, index) => {
    const scorer = SCORERS.get(id);
    if (scorer) return [id, scorer.configure(config)];
    throw badField(["scorers", index], `must be one of ${[...SCORERS.keys()].join(", ")}`);
  }));
  const scores: Score[] = [];
  const skipped: Scoring["skipped"] = [];
  for (const traceId of new Set(request.traceIds)) {
    await pipeline.db.read((store) => {
      const input = scorerInputOf(store, { project, traceId });
      for (const [scorerId, evaluate] of evaluators) {
        const result = input ? evaluate(input) : { skipped: "there is no such trace" };
        const ids = { scorer_id: scorerId, trace_id: traceId };
        if ("skipped" in result) skipped.push({ ...ids, reason: result.skipped });
        else {
          const sent = { ...ids, project, value: Number(result.passes), reason: result.reason };
          scores.push(scoreOf(deps, store, { source: "offline" }, sent));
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
    for (const score of kept) putScore(pipeline, store, scoreRow(score));
    return kept;
  });
  const traces = new Set(scores.map(({ trace_id }) => trace_id));
  return { traces_scored: traces.size, scores_written: written.length, scores, skipped };
}

function scorerInputOf({ traces, spans }: TraceStore, key: TraceKey): ScorerInput | undefined {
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
