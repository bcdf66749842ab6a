import type { Fingerprint } from "../../base/secrets/known_secrets.ts";
import { type Database, hasKey } from "../database.ts";
import type { Correlation, SpanStatus } from "./spans.ts";

/** What the list sorts and filters by. */
export interface TraceColumns {
  startUs: number;
  durationUs: number;
  costUsd: number;
  tokens: number;
  status: SpanStatus;
  name: string;
  kind: string;
  userId?: string;
  sessionId?: string;
  threadId?: string;
  environment?: string;
  /** A list in JSON. */
  tagsText?: string;
}

/** Counts, tokens and dollars by name. */
export type Totals = Record<string, number>;

/** Updated as spans arrive, so that a trace's millionth span costs what its first did. */
export interface Summary {
  /** The root, or until it arrives the earliest span. */
  lead: {
    spanId: string;
    startUs: number;
    name: string;
    kind: string;
    status: SpanStatus;
    isRoot: boolean;
    isOpen: boolean;
    tags?: string[];
  };
  correlation: Correlation;
  startUs: number;
  latestUs: number;
  receivedMs: number;
  spanCount: number;
  /** When a span is replaced, its old amounts are subtracted. */
  totals: Totals;
  /** Unset in a trace that no span has touched since format 1. */
  secrets?: Fingerprint[];
}

export interface TraceRow {
  id: number;
  traceId: string;
  summary: Summary;
}

export type TraceKey = { project: string; traceId: string };

type SummaryColumns = { summary: Summary; latestUs: number };

export function traceQueries(db: Database) {
  return {
    insert: db.query<TraceKey & TraceColumns & SummaryColumns & { id: number }>(
      `INSERT OR FAIL INTO traces (id, project, trace_id, start_us, horizon_us, latest_us,
         duration_us, cost_usd, tokens, status, name, kind, user_id, session_id, thread_id,
         environment, tags_json, summary_json)
       VALUES (:id, :project, :traceId, :startUs,
         coalesce((SELECT max(start_us) FROM traces
                   WHERE project = :project AND start_us > :startUs), :startUs),
         :latestUs, :durationUs, :costUsd, :tokens, :status, :name, :kind, :userId, :sessionId,
         :threadId, :environment, :tagsText, :summaryJson)`,
    ),
    lastId: db.query<void, { id: number }>(
      "SELECT coalesce(max(id), 0) AS id FROM traces",
    ),
    /** Touches no index. */
    setSummary: db.query<SummaryColumns & { id: number }>(
      "UPDATE traces SET summary_json = :summaryJson, latest_us = :latestUs WHERE id = :id",
    ),
    update: db.query<TraceColumns & SummaryColumns & { id: number }>(
      `UPDATE OR FAIL traces SET start_us = :startUs, latest_us = :latestUs,
         duration_us = :durationUs, cost_usd = :costUsd, tokens = :tokens, status = :status,
         name = :name, kind = :kind, user_id = :userId, session_id = :sessionId,
         thread_id = :threadId, environment = :environment, tags_json = :tagsText,
         summary_json = :summaryJson
       WHERE id = :id`,
    ),
    find: db.query<TraceKey, TraceRow>(
      `SELECT id, trace_id, summary_json FROM traces
       WHERE project = :project AND trace_id = :traceId`,
    ),
    horizon: db.query<{ project: string; ids: number[] }, { horizonUs?: number }>(
      `SELECT min(horizon_us) AS horizon_us FROM traces NOT INDEXED
       WHERE id IN (SELECT CAST(value AS BIGINT) FROM json_each(:idsJson)) AND project = :project`,
    ),
    startedBefore: db.query<
      { project: string; cutoffUs: number; startUs: number; id: number; limit: number },
      { id: number; traceId: string; startUs: number; latestUs: number }
    >(
      `SELECT id, trace_id, start_us, latest_us FROM traces
       WHERE project = :project AND start_us < :cutoffUs AND (start_us, id) > (:startUs, :id)
       ORDER BY start_us, id LIMIT :limit`,
    ),
    ofUser: db.query<{ project: string; userId: string; limit: number }, { traceId: string }>(
      `SELECT trace_id FROM traces WHERE project = :project AND ${hasKey("user_id", ":userId")}
       UNION ALL
       SELECT trace_id FROM spans CROSS JOIN traces
       WHERE ${hasKey("spans.user_id", ":userId")} AND traces.id = spans.id >> 22
         AND project = :project
       LIMIT :limit`,
    ),
    projectAfter: db.query<{ project: string }, { project?: string }>(
      `SELECT min(project) AS project FROM (
         SELECT min(project) AS project FROM traces WHERE project > :project
         UNION ALL SELECT min(project) FROM scores WHERE project > :project) AS firsts`,
    ),
    delete: db.query<{ id: number }>("DELETE FROM traces WHERE id = :id"),
  };
}
