import type { DatabaseSync } from "node:sqlite";
import type { Json } from "../json.ts";
import { query } from "./query.ts";

export type FormName = "state" | "step";
export type EndStatus = "succeeded" | "failed" | "timed_out" | "cancelled";
export type RunStatus = "running" | EndStatus;

export interface NewRun {
  id: string;
  form: FormName;
  project: string;
  definitionId: string;
  maxCostUsd?: number;
}

export interface Run extends NewRun {
  /** Rises with each run that is created. */
  ordinal: number;
  status: RunStatus;
  error?: string;
  stepsUsed: number;
  costUsd: number;
  createdMs: number;
  updatedMs: number;
  endedMs?: number;
}

export function runQueries(db: DatabaseSync) {
  return {
    insert: query<NewRun & { nowMs: number }, Run>(
      db,
      `INSERT INTO runs (id, form, project, definition_id, max_cost_usd, status, created_ms,
         updated_ms)
       VALUES (:id, :form, :project, :definitionId, :maxCostUsd, 'running', :nowMs, :nowMs)
       RETURNING *`,
    ),
    byId: query<{ id: string }, Run>(db, "SELECT * FROM runs WHERE id = :id"),
    newestOfForm: query<{ form: FormName; before: number; limit: number }, Run>(
      db,
      `SELECT * FROM runs WHERE form = :form AND ordinal < :before
       ORDER BY ordinal DESC LIMIT :limit`,
    ),
    idsByStatus: query<{ form: FormName; statuses: RunStatus[] }, { id: string }>(
      db,
      `SELECT id FROM runs
       WHERE status IN (SELECT value FROM json_each(:statusesJson)) AND form = :form ORDER BY id`,
    ),
    charge: query<{ id: string; steps: number; costUsd: number; nowMs: number }>(
      db,
      `UPDATE runs SET steps_used = steps_used + :steps, cost_usd = round(cost_usd + :costUsd, 10),
         updated_ms = :nowMs
       WHERE id = :id`,
    ),
    setMaxCost: query<{ id: string; maxCostUsd?: number }>(
      db,
      "UPDATE runs SET max_cost_usd = :maxCostUsd WHERE id = :id",
    ),
    end: query<{ id: string; status: EndStatus; error?: string; nowMs: number }>(
      db,
      `UPDATE runs SET status = :status, error_json = :errorJson, ended_ms = :nowMs,
         updated_ms = :nowMs
       WHERE id = :id`,
    ),
    reopen: query<{ id: string; nowMs: number }>(
      db,
      `UPDATE runs SET status = 'running', error_json = NULL, ended_ms = NULL, updated_ms = :nowMs
       WHERE id = :id`,
    ),
    /** Takes every row of the run with it. */
    delete: query<{ id: string }>(db, "DELETE FROM runs WHERE id = :id"),
  };
}

type ValueKey = { runId: string; name: "input" | "output" | "settings" };

export function runValueQueries(db: DatabaseSync) {
  return {
    set: query<ValueKey & { value: Json }>(
      db,
      "REPLACE INTO run_values (run_id, name, value_json) VALUES (:runId, :name, :valueJson)",
    ),
    byName: query<ValueKey, { value: Json }>(
      db,
      "SELECT value_json FROM run_values WHERE run_id = :runId AND name = :name",
    ),
  };
}
