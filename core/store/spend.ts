// What each project has spent, and the providers' usage limits that hold spending up.

import type { Database } from "./database.ts";

/** `runId` is set where the run has a login of its own. With no `modelKey` it applies to every model. */
type LimitKey = { runId?: string; backend: string; modelKey?: string };
type Hold = { heldUntilMs: number; resetsAtMs?: number };

export function spendQueries(db: Database) {
  return {
    /** In billionths of a dollar, so that a sum of many small costs stays exact. */
    add: db.query<{ project: string; nanoUsd: number }>(
      `INSERT INTO project_spend VALUES (:project, :nanoUsd, :nanoUsd)
       ON CONFLICT DO UPDATE SET spent = spent + :nanoUsd, peak = max(peak, spent + :nanoUsd)`,
    ),
    /** It never falls, since Prometheus would take that for a restart. */
    peak: db.query<{ project: string }, { usd: number }>(
      "SELECT total(peak) / 1e9 AS usd FROM project_spend WHERE project = :project",
    ),
    setUsageLimit: db.query<LimitKey & Hold>(
      "REPLACE INTO usage_limits VALUES (:runId, :backend, :modelKey, :heldUntilMs, :resetsAtMs)",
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
