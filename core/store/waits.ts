import type { DatabaseSync } from "node:sqlite";
import type { JsonObject } from "../base/json.ts";
import { query } from "./query.ts";

export interface NewWait {
  runId: string;
  stepKey: string;
  project: string;
  event: string;
  /** What a published event must carry. An ask has none. */
  key?: string;
  expiresMs?: number;
  /** What the form needs to show the wait, such as an ask's question. */
  detail?: JsonObject;
}

export interface Wait extends NewWait {
  id: number;
  createdMs: number;
}

export function waitQueries(db: DatabaseSync) {
  return {
    insert: query<NewWait & { nowMs: number }, Pick<Wait, "id">>(
      db,
      `INSERT INTO waits (run_id, project, step_key, event, key, expires_ms, detail_json, created_ms)
       VALUES (:runId, :project, :stepKey, :event, :key, :expiresMs, :detailJson, :nowMs)
       RETURNING id`,
    ),
    ofRun: query<{ runId: string }, Wait>(
      db,
      "SELECT * FROM waits WHERE run_id = :runId ORDER BY id",
    ),
    byStep: query<{ runId: string; stepKey: string }, Wait>(
      db,
      "SELECT * FROM waits WHERE run_id = :runId AND step_key = :stepKey",
    ),
    /** Timers fire late, so the deadline itself decides who wins the race. */
    openOn: query<{ runId: string; event: string; nowMs: number }, Wait>(
      db,
      `SELECT * FROM waits
       WHERE run_id = :runId AND event = :event AND (expires_ms IS NULL OR expires_ms > :nowMs)
       ORDER BY id LIMIT 1`,
    ),
    /** Those that a signal could mean. A few are enough to say that it is ambiguous. */
    fitting: query<
      { runId: string; event: string; key?: string; stepKey?: string; nowMs: number },
      Wait
    >(
      db,
      `SELECT * FROM waits
       WHERE run_id = :runId AND event = :event AND (expires_ms IS NULL OR expires_ms > :nowMs)
         AND (:key IS NULL OR key = :key) AND (:stepKey IS NULL OR step_key = :stepKey)
       ORDER BY id LIMIT 10`,
    ),
    firstToExpire: query<{ project: string; event: string; key: string; nowMs: number }, Wait>(
      db,
      `SELECT * FROM waits
       WHERE project = :project AND event = :event AND key = :key
         AND (expires_ms IS NULL OR expires_ms > :nowMs)
       ORDER BY expires_ms IS NULL, expires_ms LIMIT 1`,
    ),
    delete: query<{ id: number }>(db, "DELETE FROM waits WHERE id = :id"),
    deleteOfRun: query<{ runId: string }>(db, "DELETE FROM waits WHERE run_id = :runId"),
  };
}
