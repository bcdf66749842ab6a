import type { DatabaseSync } from "node:sqlite";
import type { Json } from "../base/json.ts";
import { query } from "./query.ts";

type EventKey = { project: string; id: string };
type Address = { project: string; event: string; key: string };

export function eventQueries(db: DatabaseSync) {
  return {
    /** With an `event` it is parked. */
    remember: query<EventKey & Partial<Address> & { payload?: Json; expiresMs: number }>(
      db,
      `REPLACE INTO events (project, id, expires_ms, event, key, payload_json)
       VALUES (:project, :id, :expiresMs, :event, :key, :payloadJson)`,
    ),
    seen: query<EventKey & { nowMs: number }, { ordinal: number }>(
      db,
      "SELECT ordinal FROM events WHERE project = :project AND id = :id AND expires_ms > :nowMs",
    ),
    oldestParked: query<
      Address & { nowMs: number },
      { id: string; payload?: Json; expiresMs: number }
    >(
      db,
      `SELECT id, payload_json, expires_ms FROM events INDEXED BY events_parked
       WHERE project = :project AND event = :event AND key = :key AND expires_ms > :nowMs
       ORDER BY ordinal LIMIT 1`,
    ),
    deleteExpired: query<{ nowMs: number; limit: number }>(
      db,
      `DELETE FROM events WHERE ordinal IN (
         SELECT ordinal FROM events WHERE expires_ms <= :nowMs LIMIT :limit)`,
    ),
    nextExpiry: query<void, { atMs?: number }>(db, "SELECT min(expires_ms) AS at_ms FROM events"),
  };
}
