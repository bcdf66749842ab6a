import type { JsonObject } from "../base/json.ts";
import type { Database } from "./database.ts";
import type { RowCache } from "./row_cache.ts";

export interface NewEntry {
  kind: string;
  payload: JsonObject;
}

export interface Entry extends NewEntry {
  seq: number;
  atMs: number;
}

type Appended = NewEntry & { runId: string; nowMs: number };

export function journalQueries(db: Database, cache: RowCache) {
  const last = cache.cached(
    db.query<{ runId: string }, { seq: number }>(
      "SELECT coalesce(max(seq), -1) AS seq FROM journal WHERE run_id = :runId",
    ),
    ({ runId }) => runId,
  );
  cache.onNewRun.add((runId) => last.put({ runId }, { seq: -1 }));
  const insert = db.query<Appended & { seq: number }>(
    `INSERT INTO journal (run_id, seq, kind, at_ms, payload_json)
     VALUES (:runId, :seq, :kind, :nowMs, :payloadJson)`,
  );
  return {
    append: {
      /** Readers rely on seq having no gaps, so it is counted inside the run's transaction. */
      run(entry: Appended): void {
        const { runId, kind, payload, nowMs } = entry;
        const seq = last.read.one(entry).seq + 1;
        insert.run({ runId, seq, kind, payload, nowMs });
        last.put(entry, { seq });
      },
    },
    /** Stops after the row that passes `maxBytes`, so that large rows cannot fill memory. */
    page: db.query<{ runId: string; after: number; limit: number; maxBytes: number }, Entry>(
      `WITH RECURSIVE page (seq, bytes) AS (
         SELECT CAST(:after AS BIGINT), CAST(0 AS BIGINT)
         UNION ALL
         SELECT next.seq, bytes + octet_length(next.payload_json)
         FROM page CROSS JOIN journal AS next
         WHERE next.run_id = :runId AND next.seq = page.seq + 1
           AND bytes < :maxBytes AND page.seq < :after + :limit)
       SELECT seq, kind, at_ms, payload_json FROM journal
       WHERE run_id = :runId AND seq > :after AND seq <= (SELECT max(seq) FROM page) ORDER BY seq`,
    ),
    last: last.read,
  };
}
