import { BoundedCache } from "../../base/bounded_cache.ts";
import { type Database, hasKey } from "../database.ts";
import type { Query } from "../query.ts";
import { inTrace, type SpanStatus } from "./spans.ts";
import type { TraceRow } from "./traces.ts";

const SORT_COLUMNS = {
  start_time: "start_us",
  duration: "duration_us",
  cost: "cost_usd",
  tokens: "tokens",
};

export interface TraceFilters {
  status?: SpanStatus;
  kind?: string;
  name?: string;
  model?: string;
  sessionId?: string;
  userId?: string;
  threadId?: string;
  environment?: string;
  /** The trace has every one of them. */
  tags?: string[];
  fromUs?: number;
  toUs?: number;
  minDurationMs?: number;
  maxDurationMs?: number;
  minCostUsd?: number;
  maxCostUsd?: number;
  minTokens?: number;
  isScored?: boolean;
  /** Narrows `isScored`, `scoreBelow` and `scoreAbove` to one scorer. */
  scorerId?: string;
  scoreBelow?: number;
  scoreAbove?: number;
  ids?: number[];
}

/** A place in the list: the value sorted by, and the row id that breaks ties. */
export type ListKey = { key: number; id: number };

export interface PageRequest extends TraceFilters {
  project: string;
  sort: keyof typeof SORT_COLUMNS;
  order: "asc" | "desc";
  after?: ListKey;
  limit: number;
}

export type ListedTrace = TraceRow & ListKey;

const SCORES = `SELECT 1 FROM scores INDEXED BY scores_by_trace
  WHERE scores.project = traces.project AND scores.trace_id = traces.trace_id
    AND scorer_id = coalesce(:scorerId, scorer_id)`;

const CONDITIONS: { [Name in keyof TraceFilters]?: string } = {
  status: "status = :status",
  kind: "kind = :kind",
  name: hasKey("name", ":name"),
  model: `EXISTS (SELECT 1 FROM spans WHERE ${inTrace("traces.id")} AND model = :model)`,
  sessionId: hasKey("session_id", ":sessionId"),
  userId: hasKey("user_id", ":userId"),
  threadId: hasKey("thread_id", ":threadId"),
  environment: hasKey("environment", ":environment"),
  tags: `tags_json IS NOT NULL AND NOT EXISTS (SELECT 1 FROM json_each(:tagsJson)
    WHERE value NOT IN (SELECT value FROM json_each(traces.tags_json)))`,
  fromUs: "start_us >= :fromUs",
  toUs: "start_us <= :toUs",
  minDurationMs: "duration_us >= CAST(:minDurationMs AS DOUBLE PRECISION) * 1000",
  // A trace that has not ended has no duration, which its column holds as 0.
  maxDurationMs: `duration_us <= CAST(:maxDurationMs AS DOUBLE PRECISION) * 1000
    AND summary_json -> '$.lead.isRoot' = 'true' AND summary_json -> '$.lead.isOpen' = 'false'`,
  minCostUsd: "cost_usd >= :minCostUsd",
  maxCostUsd: "cost_usd <= :maxCostUsd",
  minTokens: "tokens >= :minTokens",
  isScored: `EXISTS (${SCORES}) = (:isScored = 1)`,
  scoreBelow: `EXISTS (${SCORES} AND value < :scoreBelow)`,
  scoreAbove: `EXISTS (${SCORES} AND value > :scoreAbove)`,
  ids: "id IN (SELECT CAST(value AS BIGINT) FROM json_each(:idsJson))",
};

/** One statement for each set of filters, so that each gets the index that suits it. */
export function tracePageQuery(db: Database): (request: PageRequest) => ListedTrace[] {
  const prepared = new BoundedCache<Query<object, ListedTrace>>(64);
  return (request) => {
    const sql = sqlFor(request);
    return prepared.get(sql, () => db.query(sql)).all({ ...request, ...request.after });
  };
}

function sqlFor(request: PageRequest): string {
  const { sort, order, after, status, ids } = request;
  const column = SORT_COLUMNS[sort];
  const conditions = Object.entries(CONDITIONS)
    .filter(([name]) => request[name as keyof TraceFilters] !== undefined).map(([, sql]) => sql);
  // A partial index is used only by a query that repeats its condition.
  if (status !== undefined && status !== "ok") conditions.push("status <> 'ok'");
  if (after) conditions.push(`(${column}, id) ${order === "asc" ? ">" : "<"} (:key, :id)`);
  const table = ids ? "traces NOT INDEXED" : "traces";
  return `SELECT id, trace_id, summary_json, ${column} AS key FROM ${table}
    WHERE ${["project = :project", ...conditions].join(" AND ")}
    ORDER BY ${column} ${order}, id ${order} LIMIT +:limit`;
}
