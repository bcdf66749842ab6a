import type { DatabaseSync } from "node:sqlite";
import type { Attempt } from "./attempts.ts";
import type { Entry } from "./journal.ts";
import { query } from "./query.ts";
import type { Run, RunStatus } from "./runs.ts";
import type { Wait } from "./waits.ts";

type OfRun = { runId: string };
export type AttemptFilter = OfRun & { isFailedOnly?: boolean; prefix?: string; text?: string };
/** A wait becomes an attempt only as it closes, so when it opened is read from the journal. */
export type ListedAttempt = Attempt & { openedMs?: number };
type Range = { after: number; before: number; limit: number };
type JournalFilter = OfRun & Range & {
  agentId?: string;
  text?: string;
  kinds?: string[];
  maxBytes?: number;
};

export type StepTally = {
  name: string;
  attempts: number;
  failed: number;
  live: number;
  costUsd: number;
  /** How its last attempt ended. */
  latest: "succeeded" | "failed" | "cancelled";
};

const ASK_DEADLINE = "coalesce(expires_ms, 9007199254740991)";

const ATTEMPT_HEAD =
  `id, run_id, step_key, attempt, kind, effect, status, span_id, lease_owner, cost_usd,
   is_cost_estimated, priced_as,
  failures, created_ms, leased_ms, started_ms, ended_ms, first_seq, last_seq, usage_json, error_json`;

const MATCHING_ATTEMPTS = `FROM attempts INDEXED BY attempts_in_order
  WHERE run_id = :runId AND (NOT :isFailedOnly OR status IN ('failed', 'timed_out'))
    AND (:prefix IS NULL OR substr(step_key, 1, length(:prefix)) = :prefix)
    AND (:text IS NULL OR instr(lower(step_key), lower(:text)))`;

const WAIT_OPENED = `iif(kind = 'wait', (SELECT at_ms FROM journal
  WHERE run_id = :runId AND seq <= first_seq AND journal.kind = 'run_waiting'
    AND payload_json ->> 'step_key' = step_key ORDER BY seq DESC LIMIT 1), NULL) AS opened_ms`;

const MATCHING_ENTRIES = `SELECT seq, kind, at_ms,
    iif(octet_length(payload_json) > :maxBytes,
      json_object('preview', substr(payload_json, 1, :maxBytes)), payload_json) AS payload_json
  FROM journal
  WHERE run_id = :runId AND seq > :after AND seq < :before
    AND (:kindsJson IS NULL OR kind IN (SELECT value FROM json_each(:kindsJson)))
    AND (:agentId IS NULL OR journal.payload_json ->> 'agent_id' = :agentId)
    AND (:text IS NULL OR instr(lower(kind || journal.payload_json), lower(:text)))`;

/** What people look at: the web UI, `ray runs` and the metrics. */
export function consoleQueries(db: DatabaseSync) {
  const attempts = (order: string) =>
    query<AttemptFilter & Range & { ids?: number[] }, ListedAttempt>(
      db,
      `SELECT ${ATTEMPT_HEAD}, ${WAIT_OPENED} ${MATCHING_ATTEMPTS} AND id > :after AND id < :before
         AND (:idsJson IS NULL OR +id IN (SELECT value FROM json_each(:idsJson)))
       ORDER BY id ${order} LIMIT :limit`,
    );
  return {
    counts: query<{ project: string; definitionId?: string }, { status: RunStatus; count: number }>(
      db,
      `SELECT status, sum(count) AS count FROM run_counts
       WHERE project = :project AND (:definitionId IS NULL OR definition_id = :definitionId)
       GROUP BY status`,
    ),
    projects: query<void, { project: string }>(
      db,
      "SELECT DISTINCT project FROM definitions ORDER BY project",
    ),
    asksByDeadline: query<{ deadlineMs: number; id: number; limit: number }, Wait>(
      db,
      `SELECT * FROM waits INDEXED BY asks_by_deadline
       WHERE key IS NULL AND ${ASK_DEADLINE} >= :deadlineMs AND (${ASK_DEADLINE} > :deadlineMs OR id > :id)
       ORDER BY ${ASK_DEADLINE}, id LIMIT :limit`,
    ),
    askCount: query<void, { count: number }>(
      db,
      "SELECT count(*) AS count FROM waits INDEXED BY asks_by_deadline WHERE key IS NULL",
    ),
    workerQueue: query<{ project: string }, { count: number; oldestMs?: number }>(
      db,
      `SELECT count(*) AS count, min(created_ms) AS oldest_ms FROM attempts INDEXED BY attempts_on_offer
       WHERE status = 'pending' AND executor = 'worker' AND is_held = 0 AND project = :project`,
    ),
    localQueue: query<void, { count: number; oldestMs?: number }>(
      db,
      `SELECT count(*) AS count, min(created_ms) AS oldest_ms FROM attempts INDEXED BY attempts_queued_locally
       WHERE status = 'pending' AND executor = 'local' AND is_held = 0`,
    ),
    /** One that is under way, if any is. */
    liveAttempt: query<OfRun, Attempt>(
      db,
      `SELECT ${ATTEMPT_HEAD}, executor FROM attempts WHERE id = coalesce(${
        ["started", "leased", "orphaned", "pending"].map((status) =>
          `(SELECT id FROM attempts INDEXED BY attempts_live
            WHERE run_id = :runId AND ended_ms IS NULL AND status = '${status}' LIMIT 1)`
        ).join(", ")
      })`,
    ),
    firstWait: query<OfRun, Wait>(
      db,
      "SELECT * FROM waits WHERE id = (SELECT id FROM waits WHERE run_id = :runId ORDER BY key IS NOT NULL, id LIMIT 1)",
    ),
    children: query<OfRun & { limit: number }, Run>(
      db,
      "SELECT * FROM runs WHERE parent_id = :runId ORDER BY ordinal LIMIT :limit",
    ),
    firstAttempts: attempts("ASC"),
    lastAttempts: attempts("DESC"),
    attemptCount: query<AttemptFilter, { count: number }>(
      db,
      `SELECT count(*) AS count ${MATCHING_ATTEMPTS}`,
    ),
    firstEntries: query<JournalFilter, Entry>(db, `${MATCHING_ENTRIES} ORDER BY seq LIMIT :limit`),
    lastEntries: query<JournalFilter, Entry>(
      db,
      `${MATCHING_ENTRIES} ORDER BY seq DESC LIMIT :limit`,
    ),
    /** By a step run's node, or by a state run's state. */
    tallies: query<OfRun & { isStateRun: boolean }, StepTally>(
      db,
      `SELECT substr(rest, 1, min(instr(rest || '[', '['), instr(rest || '/', '/')) - 1) AS name,
         sum(kind != 'wait' OR NOT :isStateRun) AS attempts, sum(ending = 'failed') AS failed,
         sum(ended_ms IS NULL) AS live, total(cost_usd) AS cost_usd, max(id), ending AS latest
       FROM (SELECT iif(:isStateRun, substr(step_key, instr(step_key, '/') + 1), step_key) AS rest,
               id, kind, ended_ms, cost_usd,
               CASE WHEN error_json ->> 'class' = 'cancelled' THEN 'cancelled'
                 WHEN status IN ('failed', 'timed_out') THEN 'failed' ELSE 'succeeded' END AS ending
             FROM attempts WHERE run_id = :runId)
       GROUP BY name`,
    ),
    /** `from` is empty where an agent began, and `to` where one ended. */
    transitions: query<OfRun, { from: string; to: string; count: number }>(
      db,
      `SELECT "from", "to", count(*) AS count FROM (
         SELECT lag(state, 1, '') OVER (PARTITION BY agent ORDER BY id) AS "from", state AS "to"
         FROM (SELECT id, substr(step_key, 1, instr(step_key, '/')) AS agent,
                 rtrim(rtrim(substr(step_key, instr(step_key, '/') + 1), '0123456789]'), '[') AS state
               FROM attempts WHERE run_id = :runId AND attempt = 0 AND kind != 'wait')
         UNION ALL
         SELECT payload_json ->> 'from_state', '' FROM journal
         WHERE run_id = :runId AND kind = 'transition_occurred' AND payload_json ->> 'to_state' = '')
       GROUP BY 1, 2`,
    ),
    /** When a step run first reached each of its nodes. */
    arrivals: query<OfRun, { place: number; atMs: number }>(
      db,
      `SELECT payload_json ->> 'index' AS place, min(at_ms) AS at_ms FROM journal
       WHERE run_id = :runId AND kind = 'run_cursor' GROUP BY 1`,
    ),
  };
}
