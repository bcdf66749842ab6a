import type { Database } from "../database.ts";

export function ingestKeyQueries(db: Database) {
  return {
    seenSince: db.query<{ hash: string; sinceMs: number }, { hash: string }>(
      "SELECT hash FROM ingest_keys WHERE hash = :hash AND received_ms >= :sinceMs",
    ),
    put: db.query<{ hash: string; nowMs: number }>(
      `INSERT INTO ingest_keys (hash, received_ms) VALUES (:hash, :nowMs)
       ON CONFLICT (hash) DO UPDATE SET received_ms = :nowMs`,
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
    add: db.query<{ span: number }>(`INSERT INTO forward_queue (span) VALUES (:span)
       ON CONFLICT (span) DO UPDATE SET id = excluded.id`),
    keepNewest: db.query<{ count: number }>(
      "DELETE FROM forward_queue WHERE id <= (SELECT max(id) FROM forward_queue) - :count",
    ),
    oldest: db.query<{ limit: number }, { id: number; span: number; traceId: string }>(
      `SELECT forward_queue.id, span, trace_id
       FROM forward_queue CROSS JOIN traces WHERE traces.id = span >> 22
       ORDER BY forward_queue.id LIMIT :limit`,
    ),
    deleteThrough: db.query<{ id: number }>("DELETE FROM forward_queue WHERE id <= :id"),
    deleteOfSpan: db.query<{ span: number }>("DELETE FROM forward_queue WHERE span = :span"),
  };
}
