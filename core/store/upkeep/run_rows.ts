import type { DatabaseSync } from "node:sqlite";
import { query } from "../query.ts";
import type { RowCache } from "../row_cache.ts";

/** What deleting a row costs beside its bytes, which are overwritten. */
const ROW_COST_BYTES = 2048;
const ROWS_READ_AT_ONCE = 128;

const bytesOf = (...columns: string[]) =>
  columns.map((column) => `coalesce(octet_length(${column}), 0)`).join(" + ");

/**
 * The tables in which a run's rows have no bound, with a row's size. The journal goes first since
 * it is the outbox, and attempts go before the agents that they name.
 */
const TABLES = {
  journal: bytesOf("payload_json"),
  attempts: bytesOf("input_json", "output_json", "error_json", "late_result_json"),
  results: bytesOf("value_json"),
  saved_conversations: bytesOf("stamps_json"),
  // A blob goes with its last reference.
  blob_refs: `(SELECT ${bytesOf("body")} FROM blobs WHERE id = blob_id)`,
  frames: bytesOf("body_json"),
  agents: bytesOf("body_json"),
};

type Row = { rowId: number; bytes: number; eventId?: string };

/** Gives the function that deletes about `budgetBytes` of a run, and at last the run itself. */
export function runRowDeleter(db: DatabaseSync, cache: RowCache) {
  const consumedEvent = "iif(kind = 'run_resumed', payload_json ->> 'event_id', NULL)";
  const tables = Object.entries(TABLES).map(([table, bytes]) => ({
    next: query<{ runId: string }, Row>(
      db,
      `SELECT rowid AS row_id, ${table === "journal" ? consumedEvent : "NULL"} AS event_id,
         ${bytes} AS bytes
       FROM ${table} WHERE run_id = :runId LIMIT ${ROWS_READ_AT_ONCE}`,
    ),
    delete: query<Row>(db, `DELETE FROM ${table} WHERE rowid = :rowId`),
  }));
  const deleteEvent = query<{ runId: string; eventId: string }>(
    db,
    `DELETE FROM events WHERE project = (SELECT project FROM runs WHERE id = :runId)
       AND id = :eventId AND event IS NULL`,
  );
  const valueBytes = query<{ runId: string }, { bytes: number }>(
    db,
    "SELECT total(octet_length(value_json)) AS bytes FROM run_values WHERE run_id = :runId",
  );
  const deleteRun = query<{ runId: string }>(db, "DELETE FROM runs WHERE id = :runId");

  return (runId: string, budgetBytes: number): { spentBytes: number; isGone: boolean } => {
    cache.forget();
    let spentBytes = 0;
    for (const table of tables) {
      let rows: Row[];
      do {
        rows = table.next.all({ runId });
        for (const row of rows) {
          if (spentBytes >= budgetBytes) return { spentBytes, isGone: false };
          table.delete.run(row);
          if (row.eventId) deleteEvent.run({ runId, eventId: row.eventId });
          spentBytes += ROW_COST_BYTES + row.bytes;
        }
      } while (rows.length === ROWS_READ_AT_ONCE);
    }
    spentBytes += ROW_COST_BYTES + valueBytes.one({ runId }).bytes;
    deleteRun.run({ runId });
    return { spentBytes, isGone: true };
  };
}
