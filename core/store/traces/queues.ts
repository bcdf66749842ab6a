import type { DatabaseSync } from "node:sqlite";
import { query } from "../query.ts";

export function ingestKeyQueries(db: DatabaseSync) {
  return {
    seenSince: query<{ hash: string; sinceMs: number }, { hash: string }>(
      db,
      "SELECT hash FROM ingest_keys WHERE hash = :hash AND received_ms >= :sinceMs",
    ),
    put: query<{ hash: string; nowMs: number }>(
      db,
      "REPLACE INTO ingest_keys (hash, received_ms) VALUES (:hash, :nowMs)",
    ),
    /** Deletes a few expired keys for each new key, which is enough to keep up. */
    expire: query<{ sinceMs: number }>(
      db,
      `DELETE FROM ingest_keys WHERE hash IN (
         SELECT hash FROM ingest_keys WHERE received_ms < :sinceMs LIMIT 8)`,
    ),
  };
}

export function forwardQueueQueries(db: DatabaseSync) {
  return {
    add: query<{ span: number }>(db, "REPLACE INTO forward_queue (span) VALUES (:span)"),
    keepNewest: query<{ count: number }>(
      db,
      "DELETE FROM forward_queue WHERE id <= (SELECT max(id) FROM forward_queue) - :count",
    ),
    oldest: query<{ limit: number }, { id: number; span: number; traceId: string }>(
      db,
      `SELECT forward_queue.id, span, trace_id
       FROM forward_queue CROSS JOIN traces ON traces.id = span >> 22
       ORDER BY forward_queue.id LIMIT :limit`,
    ),
    deleteThrough: query<{ id: number }>(db, "DELETE FROM forward_queue WHERE id <= :id"),
    deleteOfSpan: query<{ span: number }>(db, "DELETE FROM forward_queue WHERE span = :span"),
  };
}
