import type { Database } from "../database.ts";

export function ingestKeyQueries(db: Database) {
  return {
    seenSince: db.query<{ hash: string; sinceMs: number }, { hash: string }>(
      "SELECT hash FROM ingest_keys WHERE hash = :hash AND received_ms >= :sinceMs",
    ),
    put: db.query<{ hash: string; nowMs: number }>(
      "REPLACE INTO ingest_keys (hash, received_ms) VALUES (:hash, :nowMs)",
    ),
    /** Deletes a few expired keys for each new key, which is enough to keep up. */
    expire: db.query<{ sinceMs: number }>(
      `DELETE FROM ingest_keys WHERE hash IN (
         SELECT hash FROM ingest_keys WHERE received_ms < :sinceMs LIMIT 8)`,
    ),
  };
}

export function forwardQueueQueries(db: Database) {
  return {
    add: db.query<{ span: number }>("REPLACE INTO forward_queue (span) VALUES (:span)"),
    keepNewest: db.query<{ count: number }>(
      "DELETE FROM forward_queue WHERE id <= (SELECT max(id) FROM forward_queue) - :count",
    ),
    oldest: db.query<{ limit: number }, { id: number; span: number; traceId: string }>(
      `SELECT forward_queue.id, span, trace_id
       FROM forward_queue CROSS JOIN traces ON traces.id = span >> 22
       ORDER BY forward_queue.id LIMIT :limit`,
    ),
    deleteThrough: db.query<{ id: number }>("DELETE FROM forward_queue WHERE id <= :id"),
    deleteOfSpan: db.query<{ span: number }>("DELETE FROM forward_queue WHERE span = :span"),
  };
}
