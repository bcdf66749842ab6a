// What each project has spent, and the providers' usage limits that hold spending up.

import { DAY_MS } from "../base/limits.ts";
import type { Database } from "./database.ts";

/** `runId` is set where the run has a login of its own. With no `modelKey` it applies to every model. */
type LimitKey = { runId?: string; backend: string; modelKey?: string };
type Hold = { heldUntilMs: number; resetsAtMs?: number };

export const QUARTER_HOUR_MS = 15 * 60_000;

export type Dimension = "workflow" | "model" | "person" | "total";

/** `name` is empty where none is known. */
export type Share = { name: string; usd: number };

interface Spent {
  project: string;
  workflow: string;
  model?: string;
  person?: string;
  atMs: number;
  usd: number;
}

interface Periods {
  project: string;
  dimension: Dimension;
  period: "quarter_hour" | "day";
  sinceMs: number;
  untilMs: number;
}

const PERIODS = `FROM spend WHERE project = :project AND dimension = :dimension
  AND period = :period AND start_ms >= :sinceMs AND start_ms < :untilMs`;

const startOf = (periodMs: number) => `CAST(:atMs AS BIGINT) / ${periodMs} * ${periodMs}`;
const QUARTER_HOUR = `'quarter_hour', ${startOf(QUARTER_HOUR_MS)}`;
const DAY = `'day', ${startOf(DAY_MS)}`;

const SUMS_OF_A_CHARGE = [
  ...["workflow", "model", "person"].flatMap((dimension) =>
    [QUARTER_HOUR, DAY].map((period) => `'${dimension}', ${period}, coalesce(:${dimension}, '')`)
  ),
  `'total', ${QUARTER_HOUR}, ''`,
  "'total', 'all_time', 0, ''",
].map((key) => `(:project, ${key}, :usd, :usd)`).join(", ");

export function spendQueries(db: Database) {
  return {
    /** A negative amount corrects an earlier one. Sums are rounded as a run's cost is. */
    add: db.query<Spent>(
      `INSERT INTO spend VALUES ${SUMS_OF_A_CHARGE}
       ON CONFLICT (project, dimension, period, start_ms, index_key(name)) DO UPDATE
       SET usd = round(spend.usd + :usd, 10),
         peak_usd = CASE WHEN round(spend.usd + :usd, 10) > spend.peak_usd
           THEN round(spend.usd + :usd, 10) ELSE spend.peak_usd END`,
    ),
    first: db.query<Periods, { startMs: number }>(
      `SELECT start_ms ${PERIODS} ORDER BY start_ms LIMIT 1`,
    ),
    shares: db.query<Periods, Share>(`SELECT name, sum(usd) AS usd ${PERIODS} GROUP BY name`),
    /** It never falls, since Prometheus would take that for a restart. */
    peak: db.query<{ project: string }, { usd: number }>(
      `SELECT coalesce(max(peak_usd), 0) AS usd FROM spend
       WHERE project = :project AND dimension = 'total' AND period = 'all_time'`,
    ),
    setUsageLimit: db.query<LimitKey & Hold>(
      `INSERT INTO usage_limits VALUES (:runId, :backend, :modelKey, :heldUntilMs, :resetsAtMs)
       ON CONFLICT (coalesce(run_id, ''), backend, coalesce(model_key, '')) DO UPDATE
       SET held_until_ms = :heldUntilMs, resets_at_ms = :resetsAtMs`,
    ),
    usageLimit: db.query<LimitKey & { nowMs: number }, Hold & Pick<LimitKey, "modelKey">>(
      `SELECT model_key, held_until_ms, resets_at_ms FROM usage_limits
       WHERE coalesce(run_id, '') = coalesce(:runId, '') AND backend = :backend
         AND (model_key IS NULL OR model_key = :modelKey) AND held_until_ms > :nowMs
       ORDER BY model_key IS NULL LIMIT 1`,
    ),
    deleteUsageLimits: db.query<Pick<LimitKey, "runId">>(
      "DELETE FROM usage_limits WHERE coalesce(run_id, '') = coalesce(:runId, '')",
    ),
  };
}
