import { agentQueries, frameQueries } from "./agents.ts";
import { attemptQueries } from "./attempts.ts";
import { consoleQueries } from "./console.ts";
import { type DatabaseOptions, openDatabase } from "./database.ts";
import { definitionQueries, resultQueries } from "./definitions.ts";
import { eventQueries } from "./events.ts";
import { groupCommit } from "./group_commit.ts";
import { journalQueries } from "./journal.ts";
import { leaseQueries } from "./leases.ts";
import { markQueries } from "./marks.ts";
import firstMigration from "./migrations/001_runs.sql" with { type: "text" };
import { notificationQueries } from "./notifications.ts";
import { outboxQueries } from "./outbox.ts";
import { pinQueries } from "./pins.ts";
import { Recall } from "./recall.ts";
import { runQueries, runValueQueries } from "./runs.ts";
import { scheduleQueries } from "./schedules.ts";
import { timerQueries } from "./timers.ts";
import { upkeepQueries } from "./upkeep.ts";
import { uploadQueries } from "./uploads.ts";
import { waitQueries } from "./waits.ts";

/** A store's format version is the number of these that it has been through. */
const MIGRATIONS = [firstMigration];

export type Store = ReturnType<typeof openStore>;

/** The run store: named queries by table. Read at any time; write only inside `transact`. */
export function openStore(path: string, options: DatabaseOptions = {}) {
  const db = openDatabase(path, MIGRATIONS, options);
  const recall = new Recall(db);
  const runs = runQueries(db, recall);
  return {
    ...groupCommit(db, path, recall),
    runs,
    runValues: runValueQueries(db),
    attempts: attemptQueries(db),
    leases: leaseQueries(db),
    events: eventQueries(db),
    definitions: definitionQueries(db, recall),
    results: resultQueries(db),
    waits: waitQueries(db),
    timers: timerQueries(db),
    journal: journalQueries(db),
    agents: agentQueries(db),
    frames: frameQueries(db),
    pins: pinQueries(db),
    console: consoleQueries(db),
    marks: markQueries(db),
    schedules: scheduleQueries(db),
    notifications: notificationQueries(db),
    uploads: uploadQueries(db),
    outbox: outboxQueries(db),
    upkeep: upkeepQueries(db, runs.delete),
    [Symbol.dispose]: () => db.close(),
  };
}
