import type { JsonObject } from "../../base/json.ts";
import { type Database, hasKey } from "../database.ts";
import type { Correlation } from "./spans.ts";
import type { ListKey } from "./trace_page.ts";
import type { TraceKey } from "./traces.ts";

export interface Score {
  score_id: string;
  trace_id: string;
  span_id?: string;
  scorer_id: string;
  source: "live" | "offline" | "experiment" | "manual";
  value: number;
  min: number;
  max: number;
  label?: string;
  reason?: string;
  metadata?: JsonObject;
  timestamp: string;
  correlation: Correlation;
}

/** Made before the transaction, which for a whole batch must be short. */
export type ScoreRow = ReturnType<typeof scoreRow>;

export function scoreRow(score: Score) {
  const { score_id: scoreId, trace_id: traceId, scorer_id: scorerId, value } = score;
  const { project, user_id: userId } = score.correlation;
  const [timestampMs, bodyText] = [Date.parse(score.timestamp), JSON.stringify(score)];
  return { project, scoreId, traceId, scorerId, value, timestampMs, userId, bodyText };
}

export interface ScoreFilters {
  traceId?: string;
  scorerId?: string;
  source?: Score["source"];
  experimentId?: string;
  minValue?: number;
  maxValue?: number;
  fromMs?: number;
  toMs?: number;
}

type Page = ListKey & ScoreFilters & { project: string; limit: number };

export function scoreQueries(db: Database) {
  const page = (index: string, condition: string, time = "timestamp_ms") =>
    db.query<Page, ListKey & { body: Score }>(
      `SELECT id, timestamp_ms AS key, body_json FROM scores INDEXED BY ${index}
       WHERE project = :project AND ${condition} AND (${time}, id) < (:key, :id)
         AND ${time} BETWEEN coalesce(:fromMs, 0) AND coalesce(:toMs, ${2 ** 53})
         AND value BETWEEN coalesce(:minValue, value) AND coalesce(:maxValue, value)
         AND (CAST(:source AS TEXT) IS NULL OR body_json ->> 'source' = :source)
         AND (CAST(:experimentId AS TEXT) IS NULL OR body_json ->> '$.correlation.experiment_id' = :experimentId)
       ORDER BY ${time} DESC, id DESC LIMIT :limit`,
    );
  const deleteSome = <Params>(condition: string) =>
    db.query<Params & { project: string; limit: number }>(
      `DELETE FROM scores WHERE id IN (
         SELECT id FROM scores WHERE project = :project AND ${condition} LIMIT :limit)`,
    );
  return {
    put: db.query<ScoreRow>(
      `INSERT INTO scores (project, score_id, trace_id, scorer_id, value, timestamp_ms, user_id,
         body_json)
       VALUES (:project, :scoreId, :traceId, :scorerId, :value, :timestampMs, :userId, :bodyText)
       ON CONFLICT (project, index_key(score_id)) DO UPDATE
       SET id = excluded.id, trace_id = excluded.trace_id, scorer_id = excluded.scorer_id,
         value = excluded.value, timestamp_ms = excluded.timestamp_ms, user_id = excluded.user_id,
         body_json = excluded.body_json`,
    ),
    page: page("scores_by_time", "true"),
    pageOfScorer: page("scores_by_scorer", hasKey("scorer_id", ":scorerId")),
    pageOfTrace: page(
      "scores_by_trace",
      "trace_id = :traceId AND scorer_id = coalesce(:scorerId, scorer_id)",
      "+timestamp_ms",
    ),
    means: db.query<TraceKey, { scorerId: string; mean: number }>(
      `SELECT scorer_id, avg(value) AS mean FROM scores INDEXED BY scores_by_trace
       WHERE project = :project AND trace_id = :traceId GROUP BY scorer_id`,
    ),
    deleteOfTrace: deleteSome<{ traceId: string }>("trace_id = :traceId"),
    deleteOfUser: deleteSome<{ userId: string }>(hasKey("user_id", ":userId")),
    /** Only scores without a trace. The others are deleted with their trace. */
    deleteOrphansBefore: deleteSome<{ cutoffMs: number }>(
      `timestamp_ms < :cutoffMs AND NOT EXISTS (
         SELECT 1 FROM traces WHERE project = :project AND trace_id = scores.trace_id)`,
    ),
  };
}
