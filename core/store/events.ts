import type { Json } from "../base/json.ts";
import { type Database, hasKey } from "./database.ts";

type EventKey = { project: string; id: string };
type Address = { project: string; event: string; key: string };

export function eventQueries(db: Database) {
  return {
    /** With an `event` it is parked. */
    remember: db.query<
      EventKey & Partial<Address> & { payload?: Json; sentBy?: string; expiresMs: number }
    >(
      `INSERT INTO events (project, id, expires_ms, event, key, payload_json, sent_by)
       VALUES (:project, :id, :expiresMs, :event, :key, :payloadJson, :sentBy)
       ON CONFLICT (project, index_key(id)) DO UPDATE
       SET ordinal = excluded.ordinal, expires_ms = :expiresMs, event = :event, key = :key,
         payload_json = :payloadJson, sent_by = :sentBy`,
    ),
    seen: db.query<EventKey & { nowMs: number }, { ordinal: number }>(
      `SELECT ordinal FROM events
       WHERE project = :project AND ${hasKey("id", ":id")} AND expires_ms > :nowMs`,
    ),
    oldestParked: db.query<
      Address & { nowMs: number },
      { id: string; payload?: Json; sentBy?: string; expiresMs: number }
    >(
      `SELECT id, payload_json, sent_by, expires_ms FROM events INDEXED BY events_parked
       WHERE project = :project AND ${hasKey("event", ":event")}
         AND ${hasKey("key", ":key")} AND expires_ms > :nowMs
       ORDER BY ordinal LIMIT 1`,
    ),
    /** Reads only the index. */
    parkedIn: db.query<{ project: string }, { ordinal: number }>(
      "SELECT ordinal FROM events INDEXED BY events_parked WHERE project = :project AND event IS NOT NULL",
    ),
    parkedAt: db.query<{ ordinal: number }, { key?: string; payload?: Json }>(
      "SELECT key, payload_json FROM events WHERE ordinal = :ordinal",
    ),
    delete: db.query<{ ordinal: number }>("DELETE FROM events WHERE ordinal = :ordinal"),
    deleteExpired: db.query<{ nowMs: number; limit: number }>(
      `DELETE FROM events WHERE ordinal IN (
         SELECT ordinal FROM events WHERE expires_ms <= :nowMs LIMIT :limit)`,
    ),
    nextExpiry: db.query<void, { atMs?: number }>("SELECT min(expires_ms) AS at_ms FROM events"),
  };
}
