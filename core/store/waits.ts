import { type Database, hasKey } from "./database.ts";

/** An open wait. It has the id of its attempt, which holds an ask's question. */
export interface Wait {
  id: number;
  runId: string;
  stepKey: string;
  project: string;
  kind: "event" | "ask";
  /** For an ask, its id. */
  event: string;
  /** What a published event must carry. An ask has none. */
  key?: string;
  /** An ask's `who`, joined by commas. */
  who?: string;
  createdMs: number;
  expiresMs?: number;
}

export function waitQueries(db: Database) {
  return {
    insert: db.query<Wait>(
      `INSERT INTO waits (id, run_id, project, step_key, kind, event, key, who, expires_ms,
         created_ms)
       VALUES (:id, :runId, :project, :stepKey, :kind, :event, :key, :who, :expiresMs,
         :createdMs)`,
    ),
    ofRun: db.query<{ runId: string }, Wait>(
      "SELECT * FROM waits WHERE run_id = :runId ORDER BY id",
    ),
    byId: db.query<{ id: number }, Wait>("SELECT * FROM waits WHERE id = :id"),
    byStep: db.query<{ runId: string; stepKey: string }, Wait>(
      "SELECT * FROM waits WHERE run_id = :runId AND step_key = :stepKey",
    ),
    /** Timers fire late, so the deadline itself decides who wins the race. */
    openAsk: db.query<{ runId: string; askId: string; nowMs: number }, Wait>(
      `SELECT * FROM waits
       WHERE run_id = :runId AND ${hasKey("event", ":askId")} AND +kind = 'ask'
         AND (expires_ms IS NULL OR expires_ms > :nowMs)`,
    ),
    /** Those that a signal could mean. A few are enough to say that it is ambiguous. */
    fitting: db.query<
      { runId: string; event: string; key?: string; stepKey?: string; nowMs: number },
      Wait
    >(
      `SELECT * FROM waits
       WHERE run_id = :runId AND ${hasKey("event", ":event")}
         AND (expires_ms IS NULL OR expires_ms > :nowMs)
         AND (CAST(:key AS TEXT) IS NULL OR key = :key) AND (CAST(:stepKey AS TEXT) IS NULL OR step_key = :stepKey)
       ORDER BY id LIMIT 10`,
    ),
    firstToExpire: db.query<{ project: string; event: string; key: string; nowMs: number }, Wait>(
      `SELECT * FROM waits
       WHERE kind = 'event' AND project = :project AND ${hasKey("event", ":event")}
         AND ${hasKey("key", ":key")}
         AND (expires_ms IS NULL OR expires_ms > :nowMs)
       ORDER BY expires_ms IS NULL, expires_ms LIMIT 1`,
    ),
    delete: db.query<{ id: number }>("DELETE FROM waits WHERE id = :id"),
    deleteOfRun: db.query<{ runId: string }>("DELETE FROM waits WHERE run_id = :runId"),
  };
}
