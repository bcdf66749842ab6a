import type { DatabaseSync } from "node:sqlite";
import type { JsonObject } from "../json.ts";
import { query } from "./query.ts";

export interface NewEntry {
  kind: string;
  payload: JsonObject;
}

export interface Entry extends NewEntry {
  seq: number;
  atMs: number;
}

export function journalQueries(db: DatabaseSync) {
  return {
    /** Readers rely on seq having no gaps, so it is counted inside the run's transaction. */
    append: query<NewEntry & { runId: string; nowMs: number }>(
      db,
      `INSERT INTO journal (run_id, seq, kind, at_ms, payload_json)
       VALUES (:runId, coalesce((SELECT max(seq) + 1 FROM journal WHERE run_id = :runId), 0),
         :kind, :nowMs, :payloadJson)`,
    ),
    /** Stops after the row that passes `maxBytes`, so that large rows cannot fill memory. */
    page: query<{ runId: string; after: number; limit: number; maxBytes: number }, Entry>(
      db,
      `WITH RECURSIVE page (seq, bytes) AS (
         VALUES (:after, 0)
         UNION ALL
         SELECT next.seq, bytes + octet_length(next.payload_json)
         FROM page CROSS JOIN journal AS next
           ON next.run_id = :runId AND next.seq = page.seq + 1
         WHERE bytes < :maxBytes AND page.seq < :after + :limit)
       SELECT seq, kind, at_ms, payload_json FROM journal
       WHERE run_id = :runId AND seq > :after AND seq <= (SELECT max(seq) FROM page) ORDER BY seq`,
    ),
    last: query<{ runId: string }, { seq: number }>(
      db,
      "SELECT coalesce(max(seq), -1) AS seq FROM journal WHERE run_id = :runId",
    ),
  };
}
