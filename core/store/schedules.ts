import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

export interface ScheduleRow {
  key: string;
  /** A due time whose run has yet to be started. */
  owedMs?: number;
  lastMs?: number;
  lastRunId?: string;
}

export function scheduleQueries(db: DatabaseSync) {
  return {
    byKey: query<{ key: string }, ScheduleRow>(db, "SELECT * FROM schedules WHERE key = :key"),
    save: query<ScheduleRow>(
      db,
      `REPLACE INTO schedules (key, owed_ms, last_ms, last_run_id) VALUES (:key, :owedMs, :lastMs, :lastRunId)`,
    ),
    keys: query<void, { key: string }>(db, "SELECT key FROM schedules ORDER BY key"),
    delete: query<{ key: string }>(db, "DELETE FROM schedules WHERE key = :key"),
  };
}
