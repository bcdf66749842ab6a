import type { Attempt } from "./attempts.ts";
import type { Database } from "./database.ts";
import type { Entry } from "./journal.ts";
import { READY_FOR_WORKERS, READY_LOCALLY } from "./queue.ts";
import type { Run, RunStatus } from "./runs.ts";
import { ATTEMPT_HEAD, type Range, timelineQueries } from "./timeline.ts";
import type { Wait } from "./waits.ts";

type OfRun = { runId: string };
export type JournalFilter = OfRun & {
  agentId?: string;
  text?: string;
  kinds?: string[];
  maxBytes?: number;
};

const ASK_DEADLINE = "coalesce(expires_ms, 9007199254740991)";

type AskFilter = { project: string; name?: string; via?: string };

/** Whether `who` has this name. LIKE would ignore case, and take `_` for any character. */
const isInWho = (name: string) =>
  `replace(',' || who || ',', ',' || ${name} || ',', '') <> ',' || who || ','`;
const MATCHING_ASKS = `kind = 'ask' AND project = :project
  AND (CAST(:name AS TEXT) IS NULL OR who IS NULL OR ${isInWho(":name")} OR ${isInWho(":via")})`;

/** Joined to an empty part of a column, `:text` takes its collation, and so is lowered as it is. */
const MATCHING_ENTRIES = `SELECT seq, kind, at_ms,
    CASE WHEN octet_length(payload_json) > :maxBytes
      THEN '{"preview": ' || json_quote(substr(payload_json, 1, CAST(:maxBytes AS INTEGER))) || '}'
      ELSE payload_json END AS payload_json
  FROM journal
  WHERE run_id = :runId AND seq > :after AND seq < :before
    AND (CAST(:kindsJson AS TEXT) IS NULL OR kind IN (SELECT value FROM json_each(:kindsJson)))
    AND (CAST(:agentId AS TEXT) IS NULL OR journal.payload_json ->> 'agent_id' = :agentId)
    AND (CAST(:text AS TEXT) IS NULL
      OR instr(lower(kind || journal.payload_json), lower(:text || substr(kind, 1, 0))) > 0)`;

/** What people look at: the web UI, `ray runs` and the metrics. */
export function viewQueries(db: Database) {
  return {
    ...timelineQueries(db),
    counts: db.query<
      { project: string; definitionId?: string },
      { status: RunStatus; count: number }
    >(
      `SELECT status, sum(count) AS count FROM run_counts
       WHERE project = :project AND (CAST(:definitionId AS TEXT) IS NULL OR definition_id = :definitionId)
       GROUP BY status`,
    ),
    projects: db.query<void, { project: string }>(
      "SELECT DISTINCT project FROM definitions ORDER BY project",
    ),
    asksByDeadline: db.query<
      AskFilter & { deadlineMs: number; id: number; limit: number },
      Wait
    >(
      `SELECT * FROM waits INDEXED BY asks_by_deadline
       WHERE ${MATCHING_ASKS}
         AND ${ASK_DEADLINE} >= :deadlineMs AND (${ASK_DEADLINE} > :deadlineMs OR id > :id)
       ORDER BY ${ASK_DEADLINE}, id LIMIT :limit`,
    ),
    askCount: db.query<AskFilter, { count: number }>(
      `SELECT count(*) AS count FROM waits INDEXED BY asks_by_deadline
       WHERE ${MATCHING_ASKS}`,
    ),
    workerQueue: db.query<{ project: string }, { count: number; oldestMs?: number }>(
      `SELECT count(*) AS count, min(created_ms) AS oldest_ms FROM attempts INDEXED BY attempts_ready
       WHERE ${READY_FOR_WORKERS} AND project = :project`,
    ),
    localQueue: db.query<void, { count: number; oldestMs?: number }>(
      `SELECT count(*) AS count, min(created_ms) AS oldest_ms FROM attempts INDEXED BY attempts_ready_locally
       WHERE ${READY_LOCALLY}`,
    ),
    /** One that is under way, if any is. */
    liveAttempt: db.query<OfRun, Attempt>(
      `SELECT ${ATTEMPT_HEAD}, executor, queue, files_owner FROM attempts WHERE id = coalesce(${
        ["started", "leased", "orphaned", "pending"].map((status) =>
          `(SELECT id FROM attempts INDEXED BY attempts_live
            WHERE run_id = :runId AND ended_ms IS NULL AND status = '${status}' LIMIT 1)`
        ).join(", ")
      })`,
    ),
    firstWait: db.query<OfRun, Wait>(
      "SELECT * FROM waits WHERE id = (SELECT id FROM waits WHERE run_id = :runId ORDER BY kind <> 'ask', id LIMIT 1)",
    ),
    /** The latest, since only the last can be running or have failed the run. */
    children: db.query<OfRun & { limit: number }, Run>(
      `SELECT * FROM (SELECT * FROM runs WHERE parent_id = :runId ORDER BY ordinal DESC LIMIT :limit)
       AS latest ORDER BY ordinal`,
    ),
    firstEntries: db.query<JournalFilter & Range, Entry>(
      `${MATCHING_ENTRIES} ORDER BY seq LIMIT :limit`,
    ),
    lastEntries: db.query<JournalFilter & Range, Entry>(
      `${MATCHING_ENTRIES} ORDER BY seq DESC LIMIT :limit`,
    ),
    /** The latest sleeps that ran their course, newest first. */
    pastSleeps: db.query<OfRun & { limit: number }, Attempt>(
      `SELECT ${ATTEMPT_HEAD} FROM attempts INDEXED BY attempts_of_sleeps
       WHERE run_id = :runId AND kind = 'sleep' AND status = 'succeeded'
       ORDER BY last_seq DESC LIMIT :limit`,
    ),
  };
}
