import { type Database, hasKey } from "./database.ts";
import type { RowCache } from "./row_cache.ts";
import type { EndStatus, ListKey, Run } from "./runs.ts";

/** What deleting a row costs beside its bytes, which are overwritten. */
const ROW_COST_BYTES = 2048;
const ROWS_READ_AT_ONCE = 128;

export type TreeMember = Pick<Run, "id" | "rootId" | "form" | "status" | "traceId" | "createdMs">;

type EndedPage = ListKey & { project: string; status: EndStatus; beforeMs: number; limit: number };

const USER_ID = "correlation_json ->> 'user_id'";
const MEMBER = "id, root_id, form, status, trace_id, created_ms";

export function upkeepQueries(db: Database, cache: RowCache) {
  return {
    file: db.upkeep(),
    restore: restoreQueries(db, cache),
    deleteRowsOfRun: runRowDeleter(db, cache),
    projectAfter: db.query<{ project: string }, { project?: string }>(
      "SELECT min(project) AS project FROM runs WHERE project > :project",
    ),
    /** An ended run was last updated when it ended. */
    endedRoots: db.query<EndedPage, ListKey>(
      `SELECT id, updated_ms FROM runs INDEXED BY runs_by_status
       WHERE project = :project AND status = :status AND parent_id IS NULL
         AND (updated_ms, id) > (:updatedMs, :id) AND updated_ms < :beforeMs
       ORDER BY updated_ms, id LIMIT :limit`,
    ),
    rootsOfUser: db.query<
      { project: string; userId: string; after: number; limit: number },
      Pick<Run, "id" | "ordinal">
    >(
      `SELECT id, ordinal FROM runs INDEXED BY runs_by_user
       WHERE project = :project AND ${hasKey(USER_ID, ":userId")}
         AND ordinal > :after AND parent_id IS NULL
       ORDER BY ordinal LIMIT :limit`,
    ),
    /** The root comes last. */
    tree: db.query<{ rootId: string }, TreeMember>(
      `SELECT ${MEMBER} FROM runs WHERE root_id = :rootId AND parent_id IS NOT NULL
       UNION ALL SELECT ${MEMBER} FROM runs WHERE id = :rootId`,
    ),
    beginRemoval: db.query<{ rootId: string }>(
      "INSERT INTO removals (root_id) VALUES (:rootId) ON CONFLICT DO NOTHING",
    ),
    removal: db.query<{ rootId: string }, { rootId: string }>(
      "SELECT root_id FROM removals WHERE root_id = :rootId",
    ),
    removalsAfter: db.query<{ rootId: string }, { rootId: string }>(
      "SELECT root_id FROM removals WHERE root_id > :rootId",
    ),
    /** The distinct values of one field of a run's journal. */
    journalled: db.query<{ runId: string; kinds: string[]; field: string }, { text?: string }>(
      `SELECT DISTINCT payload_json ->> :field AS text FROM journal
       WHERE run_id = :runId AND kind IN (SELECT value FROM json_each(:kindsJson))`,
    ),
    /** Counts the deletions whose bytes may still lie in a store's file. */
    noteDeletion: db.query<void>(
      "UPDATE counters SET unwiped_deletions = unwiped_deletions + 1 WHERE id = 1",
    ),
    unwiped: db.query<void, { count: number }>(
      "SELECT unwiped_deletions AS count FROM counters WHERE id = 1 AND unwiped_deletions > 0",
    ),
    noteWiped: db.query<{ count: number }>(
      `UPDATE counters SET unwiped_deletions =
         CASE WHEN unwiped_deletions > :count THEN unwiped_deletions - :count ELSE 0 END
       WHERE id = 1`,
    ),
    counts: db.query<void, { definitionVersions: number; runningRuns: number }>(
      `SELECT (SELECT count(*) FROM definitions) AS definition_versions,
         (SELECT count(*) FROM runs INDEXED BY runs_by_status WHERE status = 'running')
           AS running_runs`,
    ),
  };
}

/** Stored paths: a run's task folders were under `from`, and are now under `to`. */
type TaskMove = { runId: string; from: string; to: string };

/** A table, its JSON column, a field that names a folder under the tasks, and the rows meant. */
const TASK_FIELDS = [
  ["run_values", "value_json", "taskFolderPattern", "name = 'settings'"],
  ["agents", "body_json", "location.taskFolder", "true"],
  ["agents", "body_json", "ask.folder", "true"],
  ["frames", "body_json", "taskFolder", "true"],
  ["checkpoints", "body_json", "agent.location.taskFolder", "true"],
  ["checkpoints", "body_json", "agent.ask.folder", "true"],
  ["checkpoints", "body_json", "pushed.taskFolder", "true"],
  ["attempts", "input_json", "folder", "ask_id IS NOT NULL"],
];

/** For a file that has just been copied from a backup, so these are SQLite's alone. */
function restoreQueries(db: Database, cache: RowCache) {
  const moved = (path: string) =>
    `iif(instr(${path}, :from) = 1, :to || substr(${path}, length(:from) + 1), ${path})`;
  const moves = [
    ...TASK_FIELDS.map(([table, column, field, isMeant]) =>
      `UPDATE ${table}
       SET ${column} = json_replace(${column}, '$.${field}', ${moved(`${column} ->> '$.${field}'`)})
       WHERE run_id = :runId AND ${isMeant}`
    ),
    `UPDATE uploads SET staging_dir = ${moved("staging_dir")} WHERE run_id = :runId`,
  ].map((sql) => db.query<TaskMove>(sql));
  return {
    moveTaskFolders: (move: TaskMove) => moves.forEach(({ run }) => run(move)),
    /** Call once the store has the run's task folders. From then on its steps keep them there. */
    markTaskFoldersStored: db.query<{ runId: string }>(
      `UPDATE run_values SET value_json = json_set(value_json, '$.storesTaskFolders', json('true'))
       WHERE run_id = :runId AND name = 'settings'`,
    ),
    /** Recovery still queues these attempts again, but group 0 is one that it never signals. */
    disownProcesses: cache.forgetting(
      db.query<void>("UPDATE attempts SET process_group = 0 WHERE process_group IS NOT NULL"),
    ),
  };
}

const bytesOf = (...columns: string[]) =>
  columns.map((column) => `coalesce(octet_length(${column}), 0)`).join(" + ");

/**
 * The tables in which a run's rows have no bound, with a row's key and size. The journal goes first
 * since it is the outbox, and attempts go before the agents that they name.
 */
const TABLES = {
  journal: ["seq", bytesOf("payload_json")],
  attempts: ["id", bytesOf("input_json", "output_json", "error_json", "late_result_json")],
  results: ["node_id", bytesOf("value_json")],
  checkpoints: ["id", bytesOf("body_json")],
  saved_conversations: ["id", bytesOf("stamps_json")],
  // A blob goes with its last reference.
  blob_refs: ["blob_id", `(SELECT ${bytesOf("body")} FROM blobs WHERE id = blob_id)`],
  frames: ["id", bytesOf("body_json")],
  agents: ["id", bytesOf("body_json")],
};

/** A fork that never became a run may have rows in these, which go with its original. */
const COPIED_FOR_FORKS = ["results", "checkpoints", "blob_refs", "frames", "agents"];
const OWN_OR_UNFINISHED = `run_id IN (
  SELECT :runId UNION ALL SELECT fork_id FROM unfinished_forks AS forks
  WHERE forks.run_id = :runId AND NOT EXISTS (SELECT 1 FROM runs WHERE id = fork_id))`;

type Row = { runId: string; key: number | string; bytes: number; eventId?: string };

/** Gives the function that deletes about `budgetBytes` of a run, and at last the run itself. */
function runRowDeleter(db: Database, cache: RowCache) {
  const consumedEvent = "CASE WHEN kind = 'run_resumed' THEN payload_json ->> 'event_id' END";
  const tables = Object.entries(TABLES).map(([table, [key, bytes]]) => ({
    next: db.query<{ runId: string }, Row>(
      `SELECT run_id, ${key} AS key, ${table === "journal" ? consumedEvent : "NULL"} AS event_id,
         ${bytes} AS bytes
       FROM ${table} WHERE ${
        COPIED_FOR_FORKS.includes(table) ? OWN_OR_UNFINISHED : "run_id = :runId"
      }
       LIMIT ${ROWS_READ_AT_ONCE}`,
    ),
    delete: db.query<Row>(`DELETE FROM ${table} WHERE run_id = :runId AND ${key} = :key`),
  }));
  const deleteEvent = db.query<{ runId: string; eventId: string }>(
    `DELETE FROM events WHERE project = (SELECT project FROM runs WHERE id = :runId)
       AND ${hasKey("id", ":eventId")} AND event IS NULL`,
  );
  // A webhook's delivery holds a copy of the input or the event that it gave the run.
  const deleteDeliveries = db.query<{ runId?: string; eventId?: string }>(
    `DELETE FROM deliveries WHERE id IN (
       SELECT delivery_id FROM delivery_actions WHERE run_id = :runId
       UNION ALL SELECT delivery_id FROM delivery_actions WHERE event_id = :eventId)`,
  );
  const valueBytes = db.query<{ runId: string }, { bytes: number }>(
    `SELECT coalesce(sum(octet_length(value_json)), 0) AS bytes FROM run_values
     WHERE run_id = :runId`,
  );
  const deleteRun = db.query<{ runId: string }>("DELETE FROM runs WHERE id = :runId");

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
          if (row.eventId) {
            deleteEvent.run({ runId, eventId: row.eventId });
            deleteDeliveries.run({ eventId: row.eventId });
          }
          spentBytes += ROW_COST_BYTES + row.bytes;
        }
      } while (rows.length === ROWS_READ_AT_ONCE);
    }
    spentBytes += ROW_COST_BYTES + valueBytes.one({ runId }).bytes;
    deleteDeliveries.run({ runId });
    deleteRun.run({ runId });
    return { spentBytes, isGone: true };
  };
}
