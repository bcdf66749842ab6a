import type { SentScore } from "../../protocol/requests/traces.ts";
import { type Random, timeOrderedHex } from "../base/ids.ts";
import type { Score, ScoreFilters } from "../store/traces/scores.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { ListMark } from "../store/traces/trace_page.ts";
import type { TraceKey } from "../store/traces/traces.ts";
import { KnownSecrets } from "./known_secrets.ts";
import type { Pipeline } from "./pipeline.ts";
import { timeOf } from "./span.ts";
import type { TraceDatabase } from "./trace_database.ts";

const TOP: ListMark = { key: Number.MAX_SAFE_INTEGER, id: 0 };

export interface ScoreRequest extends ScoreFilters {
  project: string;
  after?: ListMark;
  limit: number;
}

/** The score as it is kept: redacted, and with its trace's correlation where it names none. */
export function scoreOf(
  { pipeline, random }: { pipeline: Pipeline; random: Random },
  store: TraceStore,
  usual: Pick<Score, "source">,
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
    source: sent.source ?? usual.source,
    min: sent.min ?? 0,
    max: sent.max ?? 1,
    label: redactor.value(sent.label, known),
    reason: redactor.value(sent.reason, known),
    metadata: redactor.value(sent.metadata, known),
    timestamp: timeOf(sent.timestamp ?? nowMs * 1000),
    correlation: { ...trace?.summary.correlation, ...Object.fromEntries(named), project },
  };
}

/** One with the same id is replaced. */
export function putScore(pipeline: Pipeline, store: TraceStore, score: Score): void {
  if (pipeline.isBarred(score.correlation.project, score.trace_id)) return;
  store.scores.put.run({ body: score, timestampMs: Date.parse(score.timestamp) });
}

export function addScore(
  deps: { pipeline: Pipeline; random: Random },
  sent: SentScore & { project: string },
): Promise<Score> {
  return deps.pipeline.db.transact((store) => {
    const score = scoreOf(deps, store, { source: "manual" }, sent);
    putScore(deps.pipeline, store, score);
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
): (ListMark & { body: Score })[] {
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
