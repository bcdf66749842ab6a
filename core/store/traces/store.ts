import type { StoreLocation } from "../../base/pool.ts";
import type { Database } from "../database.ts";
import { groupCommit } from "../group_commit.ts";
import { PostgresDatabase } from "../postgres/database.ts";
import { type DatabaseOptions, openSqlite } from "../sqlite/open.ts";
import { TRACE_MIGRATIONS } from "../sqlite/formats.ts";
import { auditQueries } from "./audit.ts";
import { forwardQueueQueries, ingestKeyQueries } from "./queues.ts";
import { scoreQueries } from "./scores.ts";
import { spanQueries } from "./spans.ts";
import { tracePageQuery } from "./trace_page.ts";
import { traceQueries } from "./traces.ts";
import { wordRemovalQueries } from "./words.ts";

export type TraceStore = ReturnType<typeof openTraceStore>;

/** Read at any time; write only inside `transact` or `writeUnsynced`. */
export function openTraceStore(location: StoreLocation, options: DatabaseOptions = {}) {
  const db: Database = typeof location === "string"
    ? openSqlite(location, TRACE_MIGRATIONS, options)
    : new PostgresDatabase(location, options.readOnly ? "reader" : "writer");
  return {
    ...groupCommit(db),
    isCurrent: () => db.isCurrent(),
    problemOf: (error: unknown) => db.problemOf(error),
    prepareToWrite: () => db.prepareToWrite(),
    traces: traceQueries(db),
    tracePage: tracePageQuery(db),
    spans: spanQueries(db),
    words: { ...db.searchIndex(), ...wordRemovalQueries(db) },
    scores: scoreQueries(db),
    ingestKeys: ingestKeyQueries(db),
    forwardQueue: forwardQueueQueries(db),
    audit: auditQueries(db),
    file: db.upkeep(),

    /**
     * Commits at once and without an fsync. It survives `kill -9`, and a power cut too once a later
     * `transact` has written something.
     */
    writeUnsynced<T>(work: () => T): T {
      try {
        db.beginWrite({ isSynced: false });
        const value = work();
        db.commitWrite();
        return value;
      } catch (error) {
        db.rollback();
        throw db.problemOf(error) ?? error;
      }
    },

    settings: {
      redactKey: db.query<void, { value: string }>(
        "SELECT value FROM settings WHERE name = 'redact_key'",
      ),
      /** Gives a transaction something to write, and so an fsync that covers all before it. */
      touch: db.query<void>(
        "UPDATE settings SET value = CAST(CAST(value AS BIGINT) + 1 AS TEXT) WHERE name = 'syncs'",
      ),
    },
    [Symbol.dispose]: () => db.close(),
  };
}
