import type { DatabaseSync } from "node:sqlite";
import type { Json, JsonObject } from "../json.ts";
import { query } from "./query.ts";

export type LiveStatus = "pending" | "leased" | "started" | "orphaned";
export type EndedStatus = "succeeded" | "failed" | "timed_out" | "skipped";

export type StepError = { class: string; message: string };

export interface NewAttempt {
  runId: string;
  stepKey: string;
  kind: "task" | "agent" | "wait";
  /** Unset where the engine itself settles the step. */
  executor?: "local" | "worker";
  input?: Json;
}

export interface AttemptEnd {
  status: EndedStatus;
  output?: Json;
  error?: StepError;
}

export interface Attempt extends NewAttempt, Omit<AttemptEnd, "status"> {
  id: number;
  /** Counts the step's attempts from 0. */
  attempt: number;
  status: LiveStatus | EndedStatus;
  processGroup?: number;
  costUsd?: number;
  usage?: JsonObject;
  createdMs: number;
  startedMs?: number;
  endedMs?: number;
}

export type Leftover = Pick<Required<Attempt>, "id" | "runId" | "processGroup" | "startedMs">;

export function attemptQueries(db: DatabaseSync) {
  return {
    insert: query<NewAttempt & { nowMs: number }, { id: number; attempt: number }>(
      db,
      `INSERT INTO attempts (run_id, step_key, attempt, kind, executor, status, input_json,
         created_ms)
       VALUES (:runId, :stepKey,
         coalesce((SELECT max(attempt) + 1 FROM attempts
                   WHERE run_id = :runId AND step_key = :stepKey), 0),
         :kind, :executor, 'pending', :inputJson, :nowMs)
       RETURNING id, attempt`,
    ),
    byId: query<{ id: number }, Attempt>(db, "SELECT * FROM attempts WHERE id = :id"),
    statusOf: query<{ id: number }, Pick<Attempt, "status">>(
      db,
      "SELECT status FROM attempts WHERE id = :id",
    ),
    anyLive: query<{ runId: string }, { id: number }>(
      db,
      `SELECT id FROM attempts INDEXED BY attempts_live
       WHERE run_id = :runId AND ended_ms IS NULL LIMIT 1`,
    ),
    liveOfStep: query<{ runId: string; stepKey: string }, { id: number }>(
      db,
      `SELECT id FROM attempts
       WHERE run_id = :runId AND step_key = :stepKey AND +ended_ms IS NULL`,
    ),
    nextLocal: query<void, { id: number }>(
      db,
      "SELECT id FROM attempts WHERE status = 'pending' AND executor = 'local' ORDER BY id LIMIT 1",
    ),
    nextLocalOfRun: query<{ runId: string }, { id: number }>(
      db,
      `SELECT id FROM attempts INDEXED BY attempts_live
       WHERE run_id = :runId AND ended_ms IS NULL AND status = 'pending' AND executor = 'local'
       ORDER BY id LIMIT 1`,
    ),
    start: query<{ id: number; processGroup?: number; nowMs: number }>(
      db,
      `UPDATE attempts SET status = 'started', started_ms = :nowMs, process_group = :processGroup
       WHERE id = :id`,
    ),
    end: query<AttemptEnd & { id: number; nowMs: number }>(
      db,
      `UPDATE attempts SET status = :status, output_json = :outputJson, error_json = :errorJson,
         ended_ms = :nowMs
       WHERE id = :id`,
    ),
    failAllLive: query<{ runId: string; error: StepError; nowMs: number }>(
      db,
      `UPDATE attempts INDEXED BY attempts_live
       SET status = 'failed', error_json = :errorJson, ended_ms = :nowMs
       WHERE run_id = :runId AND ended_ms IS NULL`,
    ),
    charge: query<{ id: number; costUsd?: number; usage?: JsonObject }>(
      db,
      "UPDATE attempts SET cost_usd = :costUsd, usage_json = :usageJson WHERE id = :id",
    ),
    leftovers: query<{ runId?: string }, Leftover>(
      db,
      `SELECT id, run_id, process_group, started_ms FROM attempts INDEXED BY attempts_with_processes
       WHERE process_group IS NOT NULL AND (:runId IS NULL OR run_id = :runId)`,
    ),
    forgetProcess: query<{ id: number }>(
      db,
      "UPDATE attempts SET process_group = NULL WHERE id = :id",
    ),
  };
}
