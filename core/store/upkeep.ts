import type { Database } from "./database.ts";
import { query } from "./query.ts";
import type { RowCache } from "./row_cache.ts";
import type { EndStatus, ListMark, Run } from "./runs.ts";
import { fileUpkeep } from "./upkeep/file.ts";
import { restoreQueries } from "./upkeep/restore.ts";
import { runRowDeleter } from "./upkeep/run_rows.ts";

export type TreeMember = Pick<Run, "id" | "rootId" | "form" | "status" | "traceId" | "createdMs">;

type EndedPage = ListMark & { project: string; status: EndStatus; beforeMs: number; limit: number };

const MEMBER = "id, root_id, form, status, trace_id, created_ms";

export function upkeepQueries(db: Database, cache: RowCache) {
  return {
    file: fileUpkeep(db),
    restore: restoreQueries(db),
    deleteRowsOfRun: runRowDeleter(db, cache),
    projectAfter: query<{ project: string }, { project?: string }>(
      db,
      "SELECT min(project) AS project FROM runs WHERE project > :project",
    ),
    /** An ended run was last updated when it ended. */
    endedRoots: query<EndedPage, ListMark>(
      db,
      `SELECT id, updated_ms FROM runs INDEXED BY runs_by_status
       WHERE project = :project AND status = :status AND parent_id IS NULL
         AND (updated_ms, id) > (:updatedMs, :id) AND updated_ms < :beforeMs
       ORDER BY updated_ms, id LIMIT :limit`,
    ),
    rootsOfUser: query<
      { project: string; userId: string; after: number; limit: number },
      Pick<Run, "id" | "ordinal">
    >(
      db,
      `SELECT id, ordinal FROM runs INDEXED BY runs_by_user
       WHERE project = :project AND correlation_json ->> 'user_id' = :userId
         AND ordinal > :after AND parent_id IS NULL
       ORDER BY ordinal LIMIT :limit`,
    ),
    /** The root comes last. */
    tree: query<{ rootId: string }, TreeMember>(
      db,
      `SELECT ${MEMBER} FROM runs WHERE root_id = :rootId AND parent_id IS NOT NULL
       UNION ALL SELECT ${MEMBER} FROM runs WHERE id = :rootId`,
    ),
    beginRemoval: query<{ rootId: string }>(
      db,
      "INSERT INTO removals (root_id) VALUES (:rootId) ON CONFLICT DO NOTHING",
    ),
    removal: query<{ rootId: string }, { rootId: string }>(
      db,
      "SELECT root_id FROM removals WHERE root_id = :rootId",
    ),
    removalsAfter: query<{ rootId: string }, { rootId: string }>(
      db,
      "SELECT root_id FROM removals WHERE root_id > :rootId",
    ),
    /** The distinct values of one field of a run's journal. */
    journalled: query<{ runId: string; kinds: string[]; field: string }, { text?: string }>(
      db,
      `SELECT DISTINCT payload_json ->> :field AS text FROM journal
       WHERE run_id = :runId AND kind IN (SELECT value FROM json_each(:kindsJson))`,
    ),
    /** Counts the deletions whose bytes may still lie in a store's file. */
    noteDeletion: query<void>(
      db,
      "UPDATE counters SET unwiped_deletions = unwiped_deletions + 1 WHERE id = 1",
    ),
    unwiped: query<void, { count: number }>(
      db,
      "SELECT unwiped_deletions AS count FROM counters WHERE id = 1 AND unwiped_deletions > 0",
    ),
    noteWiped: query<{ count: number }>(
      db,
      "UPDATE counters SET unwiped_deletions = max(0, unwiped_deletions - :count) WHERE id = 1",
    ),
    counts: query<void, { definitionVersions: number; runningRuns: number }>(
      db,
      `SELECT (SELECT count(*) FROM definitions) AS definition_versions,
         (SELECT count(*) FROM runs INDEXED BY runs_by_status WHERE status = 'running')
           AS running_runs`,
    ),
  };
}
