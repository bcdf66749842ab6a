import type { DatabaseSync } from "node:sqlite";
import type { Json, JsonObject } from "../base/json.ts";
import { query } from "./query.ts";

export type LiveStatus = "pending" | "leased" | "started" | "orphaned";
export type EndedStatus = "succeeded" | "failed" | "timed_out" | "skipped";

export type StepEffect = "at_least_once" | "at_most_once";

export type StepError = { class: string; message: string; details?: Json; retry_after_ms?: number };

export interface NewAttempt {
  runId: string;
  stepKey: string;
  kind: "task" | "agent" | "wait";
  effect?: StepEffect;
  /** Unset where the engine itself settles the step. */
  executor?: "local" | "worker";
  input?: Json;
  takesRunInput?: boolean;
  rank?: number;
  isHeld?: boolean;
  failures?: number;
  timeoutMs?: number;
  /** For a state of another workflow: the locator by which the run's own entered that one. */
  calledWorkflow?: string;
}

export interface AttemptEnd {
  status: EndedStatus;
  output?: Json;
  error?: StepError;
  failures?: number;
  isEndedByLease?: boolean;
}

export interface Charge {
  /** Unset when the usage has no price. */
  costUsd?: number;
  usage?: JsonObject;
  /** Its model had no price, or its agent CLI has not reported a total. */
  isCostEstimated?: boolean;
  /** The model whose rates were used in place of its own. */
  pricedAs?: string;
}

export interface Attempt extends NewAttempt, Charge, Omit<AttemptEnd, "status"> {
  id: number;
  /** Counts the step's attempts from 0. */
  attempt: number;
  effect: StepEffect;
  status: LiveStatus | EndedStatus;
  project: string;
  rank: number;
  failures: number;
  spanId: string;
  leaseToken?: string;
  leaseOwner?: string;
  leasedMs?: number;
  /** Its `timeoutMs` after it was leased. */
  deadlineMs?: number;
  leaseUntilMs?: number;
  orphanedMs?: number;
  reclaimUntilMs?: number;
  processGroup?: number;
  /** The end of what it had printed, if it was cut off. */
  lastOutput?: string;
  /** What its worker completed it with after the run's failure had ended it. A retry takes this. */
  lateResult?: { output?: Json };
  firstSeq: number;
  lastSeq?: number;
  createdMs: number;
  startedMs?: number;
  endedMs?: number;
}

type StepKey = { runId: string; stepKey: string };

/** What an attempt copies from its run. */
type Place = {
  project: string;
  definitionId: string;
  definitionVersion: number;
  runOrdinal: number;
};

export type Leftover = Pick<Required<Attempt>, "id" | "runId" | "processGroup" | "startedMs">;

type Queued = { id: number; kind: "task" | "agent"; runOrdinal: number };

export const OF_RUN = "INDEXED BY attempts_live";
export const PENDING_IN_RUN = "run_id = :runId AND ended_ms IS NULL AND status = 'pending'";

export function attemptQueries(db: DatabaseSync) {
  const queued = `SELECT id, kind, run_ordinal FROM attempts INDEXED BY attempts_queued_locally
    WHERE status = 'pending' AND executor = 'local' AND is_held = 0 AND kind = :kind`;
  return {
    add: query<NewAttempt & Place & { spanId: string; firstSeq: number; nowMs: number }>(
      db,
      `INSERT INTO attempts (run_id, step_key, attempt, kind, effect, executor, status, project,
         definition_id, definition_version, run_ordinal, rank, is_held, failures, timeout_ms,
         span_id, takes_run_input, input_json, created_ms, first_seq, called_workflow)
       VALUES (:runId, :stepKey,
         coalesce((SELECT max(attempt) + 1 FROM attempts
                   WHERE run_id = :runId AND step_key = :stepKey), 0),
         :kind, coalesce(:effect, 'at_least_once'), :executor, 'pending', :project, :definitionId,
         :definitionVersion, :runOrdinal, coalesce(:rank, 0), :isHeld, coalesce(:failures, 0),
         :timeoutMs, :spanId, :takesRunInput, :inputJson, :nowMs, :firstSeq, :calledWorkflow)`,
    ),
    latestOfStep: query<StepKey, Attempt>(
      db,
      `SELECT * FROM attempts WHERE run_id = :runId AND step_key = :stepKey
       ORDER BY attempt DESC LIMIT 1`,
    ),
    /** Of every step whose key starts with `prefix`. */
    latestOfSteps: query<
      { runId: string; prefix: string },
      Pick<Attempt, "stepKey" | "rank" | "status" | "output" | "attempt">
    >(
      db,
      `SELECT step_key, rank, status, output_json, max(attempt) AS attempt FROM attempts
       WHERE run_id = :runId AND step_key >= :prefix AND step_key < :prefix || char(1114111)
       GROUP BY step_key`,
    ),
    outputBytesOfSteps: query<{ runId: string; prefix: string }, { bytes: number }>(
      db,
      `SELECT total(octet_length(output_json)) AS bytes FROM attempts
       WHERE run_id = :runId AND step_key >= :prefix AND step_key < :prefix || char(1114111)`,
    ),
    pageOfRun: query<{ runId: string; afterId: number; limit: number }, Attempt>(
      db,
      `SELECT * FROM attempts INDEXED BY attempts_in_order
       WHERE run_id = :runId AND id > :afterId ORDER BY id LIMIT :limit`,
    ),
    settledAsks: query<{ runId: string }, Attempt>(
      db,
      `SELECT * FROM attempts INDEXED BY attempts_of_asks
       WHERE run_id = :runId AND kind = 'wait' AND input_json ->> 'id' IS NOT NULL ORDER BY id`,
    ),
    settledAsk: query<{ runId: string; askId: string }, Attempt>(
      db,
      `SELECT * FROM attempts INDEXED BY attempts_of_asks
       WHERE run_id = :runId AND kind = 'wait' AND input_json ->> 'id' = :askId
       ORDER BY id DESC LIMIT 1`,
    ),
    /** The attempts whose worker went silent, since the run was last retried. */
    lapsesOnSameInput: query<StepKey & { id: number }, { count: number }>(
      db,
      `SELECT count(*) AS count FROM attempts
       WHERE run_id = :runId AND step_key = :stepKey AND status = 'failed'
         AND is_ended_by_lease = 0 AND first_seq > (SELECT reopened_seq FROM runs WHERE id = :runId)
         AND input_json IS (SELECT input_json FROM attempts WHERE id = :id)`,
    ),
    byId: query<{ id: number }, Attempt>(db, "SELECT * FROM attempts WHERE id = :id"),
    inputOf: query<{ id: number }, Pick<Attempt, "input">>(
      db,
      "SELECT input_json FROM attempts WHERE id = :id",
    ),
    statusOf: query<{ id: number }, Pick<Attempt, "status">>(
      db,
      "SELECT status FROM attempts WHERE id = :id",
    ),
    anyLive: query<{ runId: string }, { id: number }>(
      db,
      `SELECT id FROM attempts INDEXED BY attempts_live
       WHERE run_id = :runId AND ended_ms IS NULL LIMIT 1`,
    ),
    liveOfStep: query<{ runId: string; stepKey: string }, { id: number }>(
      db,
      `SELECT id FROM attempts
       WHERE run_id = :runId AND step_key = :stepKey AND +ended_ms IS NULL`,
    ),
    nextLocal: query<{ kind: Queued["kind"]; after: number }, Queued>(
      db,
      `${queued} AND run_ordinal > :after ORDER BY run_ordinal, id LIMIT 1`,
    ),
    nextLocalOfRun: query<{ kind: Queued["kind"]; runId: string }, Queued>(
      db,
      `${queued} AND run_ordinal = (SELECT ordinal FROM runs WHERE id = :runId) ORDER BY id LIMIT 1`,
    ),
    promptsInFlight: query<{ runId?: string }, { count: number }>(
      db,
      `SELECT count(*) AS count FROM attempts INDEXED BY attempts_with_processes
       WHERE process_group IS NOT NULL AND kind = 'agent' AND (:runId IS NULL OR run_id = :runId)`,
    ),
    /** What the turns in flight may still spend. */
    handedOut: query<{ runId: string }, { turns: number; usd: number }>(
      db,
      `SELECT count(max_cost_usd) AS turns,
         total(max(max_cost_usd - coalesce(cost_usd, 0), 0)) AS usd
       FROM attempts INDEXED BY attempts_with_processes
       WHERE process_group IS NOT NULL AND run_id = :runId`,
    ),
    handOut: query<{ id: number; maxCostUsd: number }>(
      db,
      "UPDATE attempts SET max_cost_usd = :maxCostUsd WHERE id = :id",
    ),
    hold: query<{ id: number }>(db, "UPDATE attempts SET is_held = 1 WHERE id = :id"),
    release: query<{ runId: string; limit: number }>(
      db,
      `UPDATE attempts SET is_held = 0 WHERE id IN (
         SELECT id FROM attempts ${OF_RUN} WHERE ${PENDING_IN_RUN} AND is_held = 1
         ORDER BY rank LIMIT +:limit)`,
    ),
    holdBack: query<{ runId: string }>(
      db,
      `UPDATE attempts ${OF_RUN} SET is_held = 1 WHERE ${PENDING_IN_RUN} AND is_held = 0`,
    ),
    start: query<{ id: number; processGroup?: number; nowMs: number }>(
      db,
      `UPDATE attempts SET status = 'started', started_ms = :nowMs, process_group = :processGroup
       WHERE id = :id`,
    ),
    end: query<AttemptEnd & { id: number; lastSeq: number; nowMs: number }>(
      db,
      `UPDATE attempts SET status = :status, output_json = :outputJson, error_json = :errorJson,
         failures = coalesce(:failures, failures), is_ended_by_lease = :isEndedByLease,
         ended_ms = :nowMs, last_seq = :lastSeq
       WHERE id = :id`,
    ),
    failAllLive: query<{ runId: string; error: StepError; nowMs: number }>(
      db,
      `UPDATE attempts INDEXED BY attempts_live
       SET status = 'failed', error_json = :errorJson, ended_ms = :nowMs,
         last_seq = (SELECT max(seq) FROM journal WHERE run_id = :runId)
       WHERE run_id = :runId AND ended_ms IS NULL`,
    ),
    keepLateResult: query<Pick<Attempt, "id" | "lateResult">>(
      db,
      "UPDATE attempts SET late_result_json = :lateResultJson WHERE id = :id",
    ),
    charge: query<{ id: number } & Charge>(
      db,
      `UPDATE attempts SET cost_usd = :costUsd, usage_json = :usageJson,
         is_cost_estimated = :isCostEstimated, priced_as = :pricedAs
       WHERE id = :id`,
    ),
    keepLastOutput: query<{ id: number; lastOutput: string }>(
      db,
      "UPDATE attempts SET last_output = :lastOutput WHERE id = :id",
    ),
    costOf: query<{ id: number }, Pick<Charge, "costUsd">>(
      db,
      "SELECT cost_usd FROM attempts WHERE id = :id",
    ),
    leftovers: query<{ runId?: string }, Leftover>(
      db,
      `SELECT id, run_id, process_group, started_ms FROM attempts INDEXED BY attempts_with_processes
       WHERE process_group IS NOT NULL AND (:runId IS NULL OR run_id = :runId)`,
    ),
    forgetProcess: query<{ id: number }>(
      db,
      "UPDATE attempts SET process_group = NULL WHERE id = :id",
    ),
  };
}
