// What each project has spent, and the providers' usage limits that hold spending up.

import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

/** `runId` is set where the run has a login of its own. With no `modelKey` it holds every model. */
type LimitKey = { runId?: string; backend: string; modelKey?: string };
type Hold = { heldUntilMs: number; resetsAtMs?: number };

export function spendQueries(db: DatabaseSync) {
  return {
    /** In billionths of a dollar, so that a sum of many small costs stays exact. */
    add: query<{ project: string; nanoUsd: number }>(
      db,
      `INSERT INTO project_spend VALUES (:project, :nanoUsd, :nanoUsd)
       ON CONFLICT DO UPDATE SET spent = spent + :nanoUsd, peak = max(peak, spent + :nanoUsd)`,
    ),
    /** It never falls, since Prometheus would take that for a restart. */
    peak: query<{ project: string }, { usd: number }>(
      db,
      "SELECT total(peak) / 1e9 AS usd FROM project_spend WHERE project = :project",
    ),
    setUsageLimit: query<LimitKey & Hold>(
      db,
      "REPLACE INTO usage_limits VALUES (:runId, :backend, :modelKey, :heldUntilMs, :resetsAtMs)",
    ),
    usageLimit: query<LimitKey & { nowMs: number }, Hold & Pick<LimitKey, "modelKey">>(
      db,
      `SELECT model_key, held_until_ms, resets_at_ms FROM usage_limits
       WHERE coalesce(run_id, '') = coalesce(:runId, '') AND backend = :backend
         AND (model_key IS NULL OR model_key = :modelKey) AND held_until_ms > :nowMs
       ORDER BY model_key IS NULL LIMIT 1`,
    ),
    deleteUsageLimits: query<Pick<LimitKey, "runId">>(
      db,
      "DELETE FROM usage_limits WHERE coalesce(run_id, '') = coalesce(:runId, '')",
    ),
  };
}
