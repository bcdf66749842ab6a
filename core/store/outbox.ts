// The outbox is the journal past `traced_ordinal`, so a run writes nothing more to be traced.
// Only a cost that streams in, or that comes after its attempt has ended, has a table of its own.

import type { Json, JsonObject } from "../base/json.ts";
import type { Usage } from "../base/prices/usage.ts";
import type { Fingerprint } from "../base/secrets/known_secrets.ts";
import type { Attempt, StepError } from "./attempts.ts";
import type { Database } from "./database.ts";
import type { Entry } from "./journal.ts";
import type { Run } from "./runs.ts";
import type { Correlation } from "./traces/spans.ts";

export interface OutboxRow extends Entry {
  ordinal: number;
  runId: string;
  /** Each kind of row has only some of these: a step's, a failure's or a tool call's. */
  payload: JsonObject & StepError & {
    step_key: string;
    attempt: number;
    agent_id: string;
    tool_name: string;
  };
}

/** An attempt whose cost has changed with no journal row to say so. */
export interface Charged {
  id: number;
  runId: string;
  stepKey: string;
  attempt: number;
}

/** The columns that spans are made of. Reading no more is much of what keeps tracing cheap. */
export type TracedRun = Omit<Run, "ordinal" | "rootId" | "depth" | "stepsUsed" | "updatedMs"> & {
  correlation: Correlation;
  secrets?: Fingerprint[];
};
export type TracedAttempt =
  & Omit<
    Attempt,
    "runId" | "effect" | "project" | "rank" | "failures" | "usage"
  >
  & { usage?: Usage };

const ATTEMPT =
  `id, step_key, attempt, node_id, agent_id, kind, executor, status, span_id, created_ms, first_seq, last_seq, leased_ms, started_ms, ended_ms,
  is_ended_by_lease, cost_usd, is_cost_estimated, priced_as, takes_run_input, usage_json, error_json, input_json,
  output_json`;

type Before = { runId: string; seq: number };

const ENTRY = "seq, kind, at_ms, payload_json";

const MARK = "(SELECT traced_ordinal FROM counters WHERE id = 1)";

export function outboxQueries(db: Database) {
  return {
    mark: db.query<void, { ordinal: number }>(`SELECT ${MARK} AS ordinal`),
    setMark: db.query<{ ordinal: number }>(
      "UPDATE counters SET traced_ordinal = :ordinal WHERE id = 1",
    ),
    /**
     * The journal rows that wait to become spans, and the time of the oldest. It only reads. A
     * healthy daemon moves the mark a few seconds late, so only an older backlog means trouble.
     */
    backlog: db.query<void, { count: number; oldestMs?: number }>(
      `SELECT count(*) AS count, min(at_ms) AS oldest_ms FROM journal
       WHERE ordinal > ${MARK} AND +run_id IS NOT NULL`,
    ),
    /** Both are unset when nothing is past `after`. */
    range: db.query<{ after: number }, { first?: number; last?: number }>(
      `SELECT (SELECT min(ordinal) FROM journal WHERE ordinal > :after) AS first,
         (SELECT max(ordinal) FROM journal WHERE ordinal > :after) AS last`,
    ),
    /**
     * The rows that make or change a span. A start is skipped if its end is journalled
     * too, and a move of the cursor matters only where it ends a sleep.
     */
    rows: db.query<{ first: number; last: number }, OutboxRow>(
      `SELECT ordinal, run_id, ${ENTRY} FROM journal AS entry
       WHERE ordinal BETWEEN :first AND :last AND CASE
         WHEN kind IN ('step_leased', 'step_started') THEN EXISTS (
           SELECT 1 FROM attempts INDEXED BY attempts_live
           WHERE run_id = entry.run_id AND ended_ms IS NULL) AND EXISTS (
           SELECT 1 FROM attempts
           WHERE run_id = entry.run_id AND step_key = entry.payload_json ->> 'step_key'
             AND attempt = CAST(entry.payload_json ->> 'attempt' AS BIGINT) AND +ended_ms IS NULL)
         WHEN kind = 'run_cursor' THEN EXISTS (
           SELECT 1 FROM attempts WHERE kind = 'sleep' AND run_id = entry.run_id AND last_seq = entry.seq)
         WHEN kind = 'run_started' THEN (SELECT ended_ms IS NULL FROM runs WHERE id = entry.run_id)
         ELSE kind IN ('step_finished', 'run_ended', 'step_failed', 'step_skipped', 'run_waiting',
           'run_resumed', 'run_reopened', 'run_stopping', 'run_cleanup_ended',
           'tool_invocation', 'tool_result') END
       ORDER BY ordinal`,
    ),
    run: db.query<{ id: string }, TracedRun>(
      `SELECT id, form, project, definition_id, definition_version, status, cost_usd, trace_id,
         span_id, parent_id, parent_step_key, created_ms, ended_ms, correlation_json, error_json,
         (SELECT value_json FROM run_values WHERE run_id = :id AND name = 'secrets') AS secrets_json
       FROM runs WHERE id = :id`,
    ),
    inputUpTo: db.query<{ runId: string; maxBytes: number }, { value?: Json; isLarger: boolean }>(
      `SELECT CASE WHEN octet_length(value_json) <= :maxBytes THEN value_json END AS value_json,
         octet_length(value_json) > :maxBytes AS is_larger
       FROM run_values WHERE run_id = :runId AND name = 'input'`,
    ),
    inputOfTrace: db.query<{ project: string; traceId: string }, { value?: Json }>(
      `SELECT value_json FROM run_values WHERE name = 'input' AND run_id = (
         SELECT id FROM runs INDEXED BY runs_by_trace
         WHERE trace_id = :traceId AND parent_id IS NULL AND project = :project)`,
    ),
    liveRunOfTrace: db.query<{ traceId: string }, { id: string }>(
      `SELECT id FROM runs INDEXED BY runs_by_trace
       WHERE trace_id = :traceId AND parent_id IS NULL AND status = 'running'`,
    ),
    attempt: db.query<{ runId: string; stepKey: string; attempt: number }, TracedAttempt>(
      `SELECT ${ATTEMPT} FROM attempts
       WHERE run_id = :runId AND step_key = :stepKey AND attempt = :attempt`,
    ),
    /** The attempts that were under way when their run ended, which journals nothing of them. */
    attemptsCutAt: db.query<{ runId: string; atMs: number }, { stepKey: string; attempt: number }>(
      `SELECT step_key, attempt FROM attempts INDEXED BY attempts_failed_under_way
       WHERE run_id = :runId AND ended_ms = :atMs
         AND status = 'failed' AND (coalesce(started_ms, leased_ms) IS NOT NULL OR kind = 'wait')`,
    ),
    /** The wait's attempt as of a journal row, since not every row has the attempt's number. */
    waitAt: db.query<Before & { stepKey: string }, TracedAttempt>(
      `SELECT ${ATTEMPT} FROM attempts
       WHERE run_id = :runId AND step_key = :stepKey AND first_seq <= :seq
       ORDER BY attempt DESC LIMIT 1`,
    ),
    sleepEndedAt: db.query<Before, TracedAttempt>(
      `SELECT ${ATTEMPT} FROM attempts WHERE kind = 'sleep' AND run_id = :runId AND last_seq = :seq`,
    ),
    /** The attempt that the agent started last. */
    startedBetween: db.query<Before & { afterSeq: number; agentId: string }, { spanId: string }>(
      `SELECT span_id FROM journal CROSS JOIN attempts
       WHERE journal.run_id = :runId AND seq > :afterSeq AND seq < :seq
         AND attempts.run_id = :runId AND step_key = payload_json ->> 'step_key'
         AND attempt = CAST(payload_json ->> 'attempt' AS BIGINT)
         AND journal.kind = 'step_started' AND agent_id = :agentId
       ORDER BY seq DESC LIMIT 1`,
    ),
    /** Does nothing for a worker's timely report, whose cost is traced with the attempt's end. */
    addCharge: db.query<{ id: number }>(
      `INSERT INTO charges_to_trace (attempt_id) SELECT id FROM attempts
       WHERE id = :id AND (ended_ms IS NOT NULL OR process_group IS NOT NULL)
       ON CONFLICT (attempt_id) DO UPDATE SET id = excluded.id`,
    ),
    charges: db.query<{ after: number; limit: number }, Charged>(
      `SELECT charge.id, run_id, step_key, attempt
       FROM charges_to_trace AS charge JOIN attempts ON attempts.id = attempt_id
       WHERE charge.id > :after ORDER BY charge.id LIMIT :limit`,
    ),
    deleteCharges: db.query<{ upTo: number }>("DELETE FROM charges_to_trace WHERE id <= :upTo"),
    entryAt: db.query<Before, Entry>(
      `SELECT ${ENTRY} FROM journal WHERE run_id = :runId AND seq = :seq`,
    ),
  };
}
