import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

export type RunTimerKind =
  | "sleep"
  | "retry"
  | "usage_limit"
  | "continue"
  | "lease_expiry"
  | "reclaim"
  | "step_timeout"
  | "wait_timeout"
  | "run_timeout";

/** Work that belongs to no run. */
export type SystemTimerKind = "event_sweep" | "upkeep" | "schedule" | "notify";

/** A timer that is of no one step has an empty `stepKey`. */
export type RunTimer = { runId: string; stepKey: string; kind: RunTimerKind; dueMs: number };
export type SystemTimer = {
  runId?: undefined;
  stepKey: string;
  kind: SystemTimerKind;
  dueMs: number;
};
export type Timer = RunTimer | SystemTimer;

type Due = { id: number; dueMs: number };

export function timerQueries(db: DatabaseSync) {
  return {
    set: query<Timer>(
      db,
      `INSERT INTO timers (run_id, step_key, kind, due_ms) VALUES (:runId, :stepKey, :kind, :dueMs)
       ON CONFLICT DO UPDATE SET due_ms = :dueMs`,
    ),
    earliest: query<{ limit: number }, Due>(
      db,
      "SELECT id, due_ms FROM timers ORDER BY due_ms LIMIT +:limit",
    ),
    earliestOfRun: query<{ runId: string; limit: number }, Due>(
      db,
      "SELECT id, due_ms FROM timers WHERE run_id = :runId ORDER BY +due_ms LIMIT +:limit",
    ),
    ofRun: query<{ runId: string }, RunTimer>(
      db,
      "SELECT * FROM timers WHERE run_id = :runId ORDER BY +due_ms",
    ),
    nextToMove: query<{ runId: string }, RunTimer>(
      db,
      "SELECT * FROM timers WHERE run_id = :runId AND kind IN ('sleep', 'retry', 'usage_limit', 'continue') ORDER BY +due_ms LIMIT 1",
    ),
    ofKind: query<{ runId: string; kind: RunTimerKind }, RunTimer>(
      db,
      "SELECT * FROM timers WHERE run_id = :runId AND kind = :kind",
    ),
    systemTimer: query<Pick<SystemTimer, "kind" | "stepKey">, Due>(
      db,
      "SELECT id, due_ms FROM timers WHERE run_id IS NULL AND kind = :kind AND step_key = :stepKey",
    ),
    delete: query<Omit<RunTimer, "dueMs">>(
      db,
      "DELETE FROM timers WHERE run_id = :runId AND step_key = :stepKey AND kind = :kind",
    ),
    takeIfDue: query<{ id: number; nowMs: number }, Timer>(
      db,
      "DELETE FROM timers WHERE id = :id AND due_ms <= :nowMs RETURNING *",
    ),
    postpone: query<Due>(db, "UPDATE timers SET due_ms = :dueMs WHERE id = :id"),
    deleteOfStep: query<{ runId: string; stepKey: string }>(
      db,
      "DELETE FROM timers WHERE run_id = :runId AND step_key = :stepKey",
    ),
    deleteOfRun: query<{ runId: string }>(db, "DELETE FROM timers WHERE run_id = :runId"),
  };
}
