import type { Database } from "./database.ts";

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
export type SystemTimerKind =
  | "end_items"
  | "event_sweep"
  | "limit"
  | "more_work"
  | "upkeep"
  | "schedule"
  | "notify"
  | "release_failures";

/** A timer for the whole run has an empty `stepKey`. */
export type RunTimer = { runId: string; stepKey: string; kind: RunTimerKind; dueMs: number };
export type SystemTimer = {
  runId?: undefined;
  stepKey: string;
  kind: SystemTimerKind;
  dueMs: number;
};
export type Timer = RunTimer | SystemTimer;

type Due = { id: number; dueMs: number };

export function timerQueries(db: Database) {
  const upsert = (target: string) =>
    db.query<Timer>(
      `INSERT INTO timers (run_id, step_key, kind, due_ms) VALUES (:runId, :stepKey, :kind, :dueMs)
       ON CONFLICT ${target} DO UPDATE SET due_ms = :dueMs`,
    );
  const setOfRun = upsert("(run_id, step_key, kind)");
  const setOfSystem = upsert("(kind, step_key) WHERE run_id IS NULL");
  return {
    set: { run: (timer: Timer) => (timer.runId === undefined ? setOfSystem : setOfRun).run(timer) },
    earliest: db.query<{ limit: number }, Due>(
      "SELECT id, due_ms FROM timers ORDER BY due_ms LIMIT +:limit",
    ),
    earliestOfRun: db.query<{ runId: string; limit: number }, Due>(
      "SELECT id, due_ms FROM timers WHERE run_id = :runId ORDER BY +due_ms LIMIT +:limit",
    ),
    ofRun: db.query<{ runId: string }, RunTimer>(
      "SELECT * FROM timers WHERE run_id = :runId ORDER BY +due_ms",
    ),
    nextToMove: db.query<{ runId: string }, RunTimer>(
      "SELECT * FROM timers WHERE run_id = :runId AND kind IN ('sleep', 'retry', 'usage_limit', 'continue') ORDER BY +due_ms LIMIT 1",
    ),
    ofKind: db.query<{ runId: string; kind: RunTimerKind }, RunTimer>(
      "SELECT * FROM timers WHERE run_id = :runId AND kind = :kind",
    ),
    systemTimer: db.query<Pick<SystemTimer, "kind" | "stepKey">, Due>(
      "SELECT id, due_ms FROM timers WHERE run_id IS NULL AND kind = :kind AND step_key = :stepKey",
    ),
    delete: db.query<Omit<RunTimer, "dueMs">>(
      "DELETE FROM timers WHERE run_id = :runId AND step_key = :stepKey AND kind = :kind",
    ),
    takeIfDue: db.query<{ id: number; nowMs: number }, Timer>(
      "DELETE FROM timers WHERE id = :id AND due_ms <= :nowMs RETURNING *",
    ),
    postpone: db.query<Due>("UPDATE timers SET due_ms = :dueMs WHERE id = :id"),
    deleteOfStep: db.query<{ runId: string; stepKey: string }>(
      "DELETE FROM timers WHERE run_id = :runId AND step_key = :stepKey",
    ),
    deleteOfRun: db.query<{ runId: string }>("DELETE FROM timers WHERE run_id = :runId"),
  };
}
