import { dirname } from "node:path";
import { agentQueries, frameQueries } from "./agents.ts";
import { attemptQueries } from "./attempts.ts";
import { blobQueries } from "./blobs.ts";
import { checkpointQueries } from "./checkpoints.ts";
import { messageQueries, permissionQueries } from "./control.ts";
import { conversationQueries } from "./conversations.ts";
import { type DatabaseOptions, openDatabase } from "./database.ts";
import { definitionQueries, resultQueries } from "./definitions.ts";
import { deliveryQueries } from "./deliveries.ts";
import { eventQueries } from "./events.ts";
import { groupCommit } from "./group_commit.ts";
import { journalQueries } from "./journal.ts";
import type { Migration } from "./migrate.ts";
import runs from "./migrations/001_runs.sql" with { type: "text" };
import conversationsAndSpend from "./migrations/002_conversations_and_spend.sql" with {
  type: "text",
};
import deploys from "./migrations/003_deploys.sql" with { type: "text" };
import failedSteps from "./migrations/004_failed_steps_and_ticks.sql" with { type: "text" };
import { makePathsRelative } from "./migrations/005_relative_paths.ts";
import explicitMeanings from "./migrations/006_explicit_meanings.sql" with { type: "text" };
import checkpoints from "./migrations/007_checkpoints.sql" with { type: "text" };
import asks from "./migrations/008_asks.sql" with { type: "text" };
import titlesAndSpend from "./migrations/009_titles_and_spend.sql" with { type: "text" };
import people from "./migrations/010_people.sql" with { type: "text" };
import deliveries from "./migrations/011_deliveries.sql" with { type: "text" };
import sharedLimits from "./migrations/012_shared_limits.sql" with { type: "text" };
import { addCodeWorkflows } from "./migrations/013_code_workflows.ts";
import workers from "./migrations/014_workers.sql" with { type: "text" };
import { notificationQueries } from "./notifications.ts";
import { outboxQueries } from "./outbox.ts";
import { pinQueries } from "./pins.ts";
import { projectPaths } from "./project_paths.ts";
import { queueQueries } from "./queue.ts";
import { RowCache } from "./row_cache.ts";
import { runQueries, runValueQueries } from "./runs.ts";
import { scheduleQueries } from "./schedules.ts";
import { limitPlaceQueries, limitQueueQueries } from "./shared_limits.ts";
import { spendQueries } from "./spend.ts";
import { taskFileQueries } from "./task_files.ts";
import { timerQueries } from "./timers.ts";
import { unservedVersionQueries } from "./unserved_versions.ts";
import { upkeepQueries } from "./upkeep.ts";
import { uploadQueries } from "./uploads.ts";
import { viewQueries } from "./views.ts";
import { waitQueries } from "./waits.ts";
import { worktreeQueries } from "./worktrees.ts";

/** A store's format version is the number of these that it has been through. */
const migrationsFor = (homeDir: string): Migration[] => [
  runs,
  conversationsAndSpend,
  deploys,
  failedSteps,
  (db) => makePathsRelative(db, homeDir),
  explicitMeanings,
  checkpoints,
  asks,
  titlesAndSpend,
  people,
  deliveries,
  sharedLimits,
  addCodeWorkflows,
  workers,
];

export interface StoreOptions extends DatabaseOptions {
  /** Whether a lock keeps every other process from writing. */
  isSoleWriter?: boolean;
  /** The pool's. Needed for a store that may lie outside its pool's folder, as the daemon's may. */
  homeDir?: string;
}

export type Store = ReturnType<typeof openStore>;

/** The run store: named queries by table. Read at any time; write only inside `transact`. */
export function openStore(path: string, options: StoreOptions = {}) {
  const { homeDir = dirname(dirname(path)) } = options;
  const db = openDatabase(path, migrationsFor(homeDir), options);
  const cache = new RowCache(db, options.isSoleWriter ?? false);
  return {
    path,
    paths: projectPaths(homeDir),
    ...groupCommit(db, path, cache),
    runs: runQueries(db, cache),
    runValues: runValueQueries(db),
    attempts: attemptQueries(db),
    queue: queueQueries(db),
    limitPlaces: limitPlaceQueries(db),
    limitQueues: limitQueueQueries(db),
    events: eventQueries(db),
    definitions: definitionQueries(db, cache),
    unservedVersions: unservedVersionQueries(db),
    results: resultQueries(db),
    waits: waitQueries(db),
    permissions: permissionQueries(db),
    messages: messageQueries(db),
    timers: timerQueries(db),
    journal: journalQueries(db, cache),
    agents: agentQueries(db),
    frames: frameQueries(db),
    blobs: blobQueries(db),
    checkpoints: checkpointQueries(db),
    conversations: conversationQueries(db),
    pins: pinQueries(db),
    worktrees: worktreeQueries(db),
    taskFiles: taskFileQueries(db),
    views: viewQueries(db),
    spend: spendQueries(db),
    schedules: scheduleQueries(db),
    notifications: notificationQueries(db),
    deliveries: deliveryQueries(db),
    uploads: uploadQueries(db),
    outbox: outboxQueries(db),
    upkeep: upkeepQueries(db, cache),
    /** For many reads at once, which then take the file's lock only once. */
    reading<T>(read: () => T): T {
      db.exec("BEGIN");
      try {
        return read();
      } finally {
        if (db.isTransaction) db.exec("COMMIT");
      }
    },
    [Symbol.dispose]: () => db.close(),
  };
}
