import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

export type TimerKind = "sleep" | "retry" | "wait_timeout";

export interface NewTimer {
  runId: string;
  stepKey: string;
  kind: TimerKind;
  dueMs: number;
}

export interface Timer extends NewTimer {
  id: number;
}

type Due = Pick<Timer, "id" | "dueMs">;

export function timerQueries(db: DatabaseSync) {
  return {
    set: query<NewTimer>(
      db,
      `INSERT INTO timers (run_id, step_key, kind, due_ms) VALUES (:runId, :stepKey, :kind, :dueMs)
       ON CONFLICT DO UPDATE SET due_ms = :dueMs`,
    ),
    earliest: query<{ limit: number }, Due>(
      db,
      "SELECT id, due_ms FROM timers ORDER BY due_ms LIMIT :limit",
    ),
    earliestOfRun: query<{ runId: string; limit: number }, Due>(
      db,
      "SELECT id, due_ms FROM timers WHERE run_id = :runId ORDER BY +due_ms LIMIT :limit",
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
