// The outbox is the journal past the mark "traces", so a run writes nothing more to be traced.

import type { DatabaseSync } from "node:sqlite";
import type { Entry } from "./journal.ts";
import { query } from "./query.ts";

export interface OutboxRow extends Entry {
  ordinal: number;
  runId: string;
}

const MARK = "coalesce((SELECT value FROM marks WHERE name = 'traces'), 0)";

export function outboxQueries(db: DatabaseSync) {
  return {
    mark: query<void, { ordinal: number }>(db, `SELECT ${MARK} AS ordinal`),
    setMark: query<{ ordinal: number }>(
      db,
      "REPLACE INTO marks (name, value) VALUES ('traces', :ordinal)",
    ),
    /**
     * The journal rows that wait to become spans, and the time of the oldest. It only reads. A
     * healthy daemon moves the mark a few seconds late, so only an older backlog means trouble.
     */
    backlog: query<void, { count: number; oldestMs?: number }>(
      db,
      `SELECT count(*) AS count, min(at_ms) AS oldest_ms FROM journal WHERE ordinal > ${MARK}`,
    ),
  };
}
