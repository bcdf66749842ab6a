import type { Database } from "./database.ts";

export interface ScheduleRow {
  key: string;
  /** A due time whose run has yet to be started. */
  owedMs?: number;
  lastMs?: number;
  lastRunId?: string;
}

/** What came of a due time. */
export interface Tick {
  dueMs: number;
  outcome: "started" | "skipped" | "failed" | "missed";
  error?: string;
}

export function scheduleQueries(db: Database) {
  return {
    /** Part of a start's idempotency key, so a due time repeats after the clock is set back. */
    clockCorrections: db.query<void, { count: number }>(
      "SELECT clock_corrections AS count FROM counters WHERE id = 1",
    ),
    noteClockCorrection: db.query<void>(
      "UPDATE counters SET clock_corrections = clock_corrections + 1 WHERE id = 1",
    ),
    byKey: db.query<{ key: string }, ScheduleRow>("SELECT * FROM schedules WHERE key = :key"),
    save: db.query<ScheduleRow>(
      `INSERT INTO schedules (key, owed_ms, last_ms, last_run_id)
       VALUES (:key, :owedMs, :lastMs, :lastRunId)
       ON CONFLICT (key) DO UPDATE
       SET owed_ms = :owedMs, last_ms = :lastMs, last_run_id = :lastRunId`,
    ),
    /** A time that comes again, after the clock was put back, was not missed. */
    recordTick: db.query<Tick & { key: string }>(
      `INSERT INTO schedule_ticks (key, due_ms, outcome, error, count)
       VALUES (:key, :dueMs, :outcome, :error, 1)
       ON CONFLICT (key) DO UPDATE SET due_ms = :dueMs, outcome = :outcome, error = :error,
         count = CASE WHEN schedule_ticks.outcome = :outcome THEN schedule_ticks.count + 1 ELSE 1 END
       WHERE :dueMs > schedule_ticks.due_ms OR :outcome <> 'missed'`,
    ),
    /** `count` is how many ticks in a row have had this outcome. */
    lastTick: db.query<{ key: string }, Tick & { count: number }>(
      "SELECT * FROM schedule_ticks WHERE key = :key",
    ),
    keys: db.query<void, { key: string }>("SELECT key FROM schedules ORDER BY key"),
    delete: db.query<{ key: string }>("DELETE FROM schedules WHERE key = :key"),
  };
}
