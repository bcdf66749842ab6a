import { type DatabaseOptions, openDatabase, storeProblem } from "../database.ts";
import { groupCommit } from "../group_commit.ts";
import { fileUpkeep } from "../upkeep/file.ts";
import { auditQueries } from "./audit.ts";
import traces from "./migrations/001_traces.sql" with { type: "text" };
import { addFiltersAndSpend } from "./migrations/002_filters_and_spend.ts";
import { widenSearch } from "./migrations/003_search.ts";
import auditBy from "./migrations/004_audit_by.sql" with { type: "text" };
import { forwardQueueQueries, ingestKeyQueries } from "./queues.ts";
import { scoreQueries } from "./scores.ts";
import { spanQueries } from "./spans.ts";
import { tracePageQuery } from "./trace_page.ts";
import { traceQueries } from "./traces.ts";
import { wordQueries } from "./words.ts";

/** A store's format version is the number of these that it has been through. */
const MIGRATIONS = [traces, addFiltersAndSpend, widenSearch, auditBy];

export type TraceStore = ReturnType<typeof openTraceStore>;

/** Read at any time; write only inside `transact` or `writeUnsynced`. */
export function openTraceStore(path: string, options: DatabaseOptions = {}) {
  const db = openDatabase(path, MIGRATIONS, options);
  const inode = Deno.statSync(path).ino;
  return {
    ...groupCommit(db, path),
    inode,
    prepareToWrite: () => db.prepareToWrite(),
    traces: traceQueries(db),
    tracePage: tracePageQuery(db),
    spans: spanQueries(db),
    words: wordQueries(db),
    scores: scoreQueries(db),
    ingestKeys: ingestKeyQueries(db),
    forwardQueue: forwardQueueQueries(db),
    audit: auditQueries(db),
    file: fileUpkeep(db),

    /**
     * Commits at once and without an fsync. It survives `kill -9`, and a power cut too once a later
     * `transact` has written something.
     */
    writeUnsynced<T>(work: () => T): T {
      try {
        db.exec("PRAGMA synchronous = NORMAL");
        db.beginWrite();
        const value = work();
        db.commitWrite();
        return value;
      } catch (error) {
        if (db.isTransaction) db.exec("ROLLBACK");
        throw storeProblem(error, path) ?? error;
      } finally {
        db.exec("PRAGMA synchronous = FULL");
      }
    },

    settings: {
      redactKey: db.query<void, { value: string }>(
        "SELECT value FROM settings WHERE name = 'redact_key'",
      ),
      /** Gives a transaction something to write, and so an fsync that covers all before it. */
      touch: db.query<void>("UPDATE settings SET value = value + 1 WHERE name = 'syncs'"),
    },
    [Symbol.dispose]: () => db.close(),
  };
}
