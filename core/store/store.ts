import { dirname } from "node:path";
import type { StoreLocation } from "../base/pool.ts";
import { agentQueries, frameQueries } from "./agents.ts";
import { attemptQueries } from "./attempts.ts";
import { blobQueries } from "./blobs.ts";
import { checkpointQueries } from "./checkpoints.ts";
import { messageQueries, permissionQueries } from "./control.ts";
import { conversationQueries } from "./conversations.ts";
import type { Database } from "./database.ts";
import { definitionQueries } from "./definitions.ts";
import { deliveryQueries } from "./deliveries.ts";
import { eventQueries } from "./events.ts";
import { groupCommit } from "./group_commit.ts";
import { journalQueries } from "./journal.ts";
import { leaseQueries } from "./leases.ts";
import { notificationQueries } from "./notifications.ts";
import { outboxQueries } from "./outbox.ts";
import { pendingAuditQueries } from "./pending_audit.ts";
import { pinQueries } from "./pins.ts";
import { projectPaths } from "./project_paths.ts";
import { PostgresDatabase } from "./postgres/database.ts";
import { leaderQueries } from "./postgres/leader.ts";
import { queueQueries } from "./queue.ts";
import { resultQueries } from "./results.ts";
import { RowCache } from "./row_cache.ts";
import { runQueries, runValueQueries } from "./runs.ts";
import { scheduleQueries } from "./schedules.ts";
import { limitPlaceQueries, limitQueueQueries } from "./shared_limits.ts";
import { spendQueries } from "./spend.ts";
import { type DatabaseOptions, openSqlite } from "./sqlite/open.ts";
import { runMigrations } from "./sqlite/formats.ts";
import { taskFileQueries } from "./task_files.ts";
import { timerQueries } from "./timers.ts";
import { unservedVersionQueries } from "./unserved_versions.ts";
import { upkeepQueries } from "./upkeep.ts";
import { uploadQueries } from "./uploads.ts";
import { viewQueries } from "./views.ts";
import { waitQueries } from "./waits.ts";
import { worktreeQueries } from "./worktrees.ts";

export interface StoreOptions extends DatabaseOptions {
  /** The pool's. Needed for a store that may lie outside its pool's folder, as the daemon's may. */
  homeDir?: string;
}

export type Store = ReturnType<typeof openStore>;

/**
 * The run store: named queries by table. Read at any time; write only inside `transact`.
 *
 * To open PostgreSQL's for writing is to take the lead, which lasts until the store is closed or
 * `lost`. If another has it, this throws a `conflict`.
 */
export function openStore(location: StoreLocation, options: StoreOptions = {}) {
  const isFile = typeof location === "string";
  const { readOnly, homeDir = isFile ? dirname(dirname(location)) : Deno.cwd() } = options;
  const db: Database = isFile
    ? openSqlite(location, runMigrations(homeDir), options)
    : new PostgresDatabase(location, readOnly ? "reader" : "leader");
  const cache = new RowCache(db, isFile ? options.isSoleWriter ?? false : !readOnly);
  const leases = leaseQueries(db, cache);
  return {
    location,
    fence: db.fence,
    leader: isFile ? undefined : leaderQueries(db),
    paths: projectPaths(homeDir),
    ...groupCommit(db, cache),
    runs: runQueries(db, cache),
    runValues: runValueQueries(db, cache),
    attempts: attemptQueries(db, leases),
    leases,
    queue: queueQueries(db),
    limitPlaces: limitPlaceQueries(db),
    limitQueues: limitQueueQueries(db),
    events: eventQueries(db),
    definitions: definitionQueries(db, cache),
    unservedVersions: unservedVersionQueries(db),
    results: resultQueries(db, cache),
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
    pendingAudit: pendingAuditQueries(db),
    upkeep: upkeepQueries(db, cache),
    reading: <T>(read: () => T): T => db.reading(read),
    [Symbol.dispose]: () => db.close(),
  };
}
