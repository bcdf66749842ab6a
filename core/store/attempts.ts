import type { Json } from "../base/json.ts";
import type { Charge } from "../base/prices/usage.ts";
import type { Database } from "./database.ts";
import type { Leases } from "./leases.ts";

export type LiveStatus = "pending" | "leased" | "started" | "orphaned" | "waiting";
export type EndedStatus = "succeeded" | "failed" | "timed_out" | "skipped";
export type StepEffect = "at_least_once" | "at_most_once";
export type StepError = { class: string; message: string; details?: Json; retry_after_ms?: number };
/** ray's own worker, any of the user's, or the one that holds the run's function. */
export type Executor = "local" | "worker" | "inline";
export type StoredRetry = {
  max_attempts: number;
  backoff: "exponential" | "fixed";
  initial_ms: number;
  max_ms: number;
};
/** What keeps a pending attempt out of the queue. */
export type Blocker = "fan_out" | "budget" | "limit";

/** Which step of which run, and where that is in its workflow. */
export interface Step {
  runId: string;
  stepKey: string;
  /** A node's id, or a state's file name. */
  nodeId: string;
  agentId?: string;
  /** For a state of another workflow: the locator that the run's own workflow used to enter it. */
  calledWorkflow?: string;
}

export interface NewAttempt extends Step {
  /** A `function` is no step: it is one stay on a worker of the code that asks for steps. */
  kind: "task" | "agent" | "wait" | "sleep" | "function";
  effect?: StepEffect;
  /** Unset where the engine itself ends the attempt. */
  executor?: Executor;
  /** Set for an inline step, whose policy no definition holds. */
  retry?: StoredRetry;
  /** For ray's own worker: which machines may do it. Empty or unset is the daemon. */
  queue?: string;
  /** The agent whose files it works on, if it must go where those are. */
  filesOwner?: string;
  askId?: string;
  input?: Json;
  takesRunInput?: boolean;
  /** Its place among the members of a fan-out. */
  rank?: number;
  blockedBy?: Blocker;
  /** The shared limit that the step names. */
  limitName?: string;
  /** The step's failures that count against its retries. */
  failures?: number;
  /** An `at_most_once` step has begun, and has neither succeeded nor said that it had no effect. */
  mayHaveActed?: boolean;
  timeoutMs?: number;
}

export interface AttemptEnd extends Pick<NewAttempt, "failures" | "mayHaveActed"> {
  status: EndedStatus;
  output?: Json;
  error?: StepError;
  /** It failed, and the step had no retry left. */
  isFinal?: boolean;
  isEndedByLease?: boolean;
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
  /** The result that its worker reported after the run had failed. A retry of the run reuses it. */
  lateResult?: { output?: Json };
  firstSeq: number;
  lastSeq?: number;
  createdMs: number;
  startedMs?: number;
  endedMs?: number;
}

/** Enough of an attempt to move it on. It leaves out the input and output, which may be large. */
export type AttemptRef = Pick<
  Attempt,
  | "id"
  | "runId"
  | "stepKey"
  | "attempt"
  | "nodeId"
  | "agentId"
  | "kind"
  | "effect"
  | "rank"
  | "failures"
  | "mayHaveActed"
  | "startedMs"
  | "queue"
  | "filesOwner"
>;

export const ATTEMPT_REF = `id, run_id, step_key, attempt, node_id, agent_id, kind, effect, rank,
  failures, may_have_acted, started_ms, queue, files_owner`;

/** The API lists a wait once it has closed, as mcpd does, and a sleep never. */
export const IS_LISTED = `(kind = 'task' OR kind = 'agent'
  OR (kind = 'wait' AND status <> 'waiting' AND status <> 'failed'))`;

type StepKey = { runId: string; stepKey: string };
type CopiedFromRun = {
  project: string;
  definitionId: string;
  definitionVersion: number;
  runOrdinal: number;
};

type CutOff = { runId: string; error: StepError; nowMs: number };

const LIVE_IDS =
  "SELECT id FROM attempts INDEXED BY attempts_live WHERE run_id = :runId AND ended_ms IS NULL";
/** The items that a fan-out has yet to offer. */
const UNOFFERED_IDS = `${LIVE_IDS} AND status = 'pending' AND blocked_by = 'fan_out'`;
/** The pending ones that are not such items. Here and below, each part is a range of the index. */
export const UNTAKEN_IDS = `${LIVE_IDS} AND status = 'pending' AND blocked_by IS NULL
  UNION ALL ${LIVE_IDS} AND status = 'pending' AND blocked_by IN ('budget', 'limit')`;
const OFFERED_IDS = `${LIVE_IDS} AND status < 'pending' UNION ALL ${LIVE_IDS} AND status > 'pending'
  UNION ALL ${UNTAKEN_IDS}`;

/** What an attempt copies from its step's definition. */
export type StepOptions = Pick<NewAttempt, "kind" | "effect" | "timeoutMs" | "limitName">;
export const SET_OPTIONS = `kind = :kind, effect = coalesce(:effect, 'at_least_once'),
  timeout_ms = :timeoutMs, limit_name = :limitName`;

/** With `mayFail`, an item that has used up its retries has finished too. */
type StoppedItems = { runId: string; nodeId: string; mayFail: boolean; limit: number };

/** The latest attempt of an item that a retry of its run would run again. */
const IS_STOPPED_ITEM = `run_id = :runId AND status IN ('failed', 'timed_out') AND node_id = :nodeId
  AND late_result_json IS NULL AND (:mayFail = 0 OR coalesce(is_final, 0) = 0)
  AND NOT EXISTS (SELECT 1 FROM attempts AS later WHERE later.run_id = :runId
    AND later.step_key = attempts.step_key AND later.attempt > attempts.attempt)`;

const failWhere = (ids: string) =>
  `UPDATE attempts SET status = 'failed', error_json = :errorJson, ended_ms = :nowMs,
     last_seq = (SELECT max(seq) FROM journal WHERE run_id = :runId)
   WHERE id IN (${ids})`;

export function attemptQueries(db: Database, leases: Leases) {
  const ofSteps = "run_id = :runId AND step_key >= :prefix AND step_key < :prefix || '\u{10ffff}'";
  const ofAsks = `SELECT * FROM attempts INDEXED BY attempts_of_asks
    WHERE run_id = :runId AND ask_id IS NOT NULL AND ${IS_LISTED}`;
  return {
    add: db.query<NewAttempt & CopiedFromRun & { spanId: string; firstSeq: number; nowMs: number }>(
      `INSERT INTO attempts (id, run_id, step_key, attempt, node_id, agent_id, ask_id, kind, effect,
         executor, status, project, definition_id, definition_version, run_ordinal, rank,
         blocked_by, failures, may_have_acted, timeout_ms, span_id, takes_run_input, input_json,
         created_ms, first_seq, called_workflow, limit_name, retry_json, queue, files_owner)
       VALUES (:newId, :runId, :stepKey,
         coalesce((SELECT max(attempt) + 1 FROM attempts
                   WHERE run_id = :runId AND step_key = :stepKey), 0),
         :nodeId, :agentId, :askId, :kind, coalesce(:effect, 'at_least_once'), :executor,
         CASE WHEN CAST(:executor AS TEXT) IS NULL THEN 'waiting' ELSE 'pending' END,
         :project, :definitionId, :definitionVersion,
         :runOrdinal, coalesce(:rank, 0), :blockedBy, coalesce(:failures, 0), :mayHaveActed,
         :timeoutMs, :spanId, :takesRunInput, :inputJson, :nowMs, :firstSeq, :calledWorkflow,
         :limitName, :retryJson, coalesce(:queue, ''), :filesOwner)`,
    ),
    byId: db.query<{ id: number }, Attempt>("SELECT * FROM attempts WHERE id = :id"),
    inputOf: db.query<{ id: number }, Pick<Attempt, "input">>(
      "SELECT input_json FROM attempts WHERE id = :id",
    ),
    retryOf: db.query<{ id: number }, Pick<Attempt, "retry">>(
      "SELECT retry_json FROM attempts WHERE id = :id",
    ),
    leaseOf: db.query<
      StepKey & { attempt: number },
      Pick<Attempt, "id" | "leaseToken" | "leaseOwner">
    >(
      `SELECT id, lease_token, lease_owner FROM attempts
       WHERE run_id = :runId AND step_key = :stepKey AND attempt = :attempt`,
    ),
    latestEnd: db.query<StepKey, Pick<Attempt, "endedMs">>(
      `SELECT ended_ms FROM attempts WHERE run_id = :runId AND step_key = :stepKey
       ORDER BY attempt DESC LIMIT 1`,
    ),
    startedInline: db.query<{ runId: string }, AttemptRef>(
      `SELECT ${ATTEMPT_REF} FROM attempts INDEXED BY attempts_live
       WHERE run_id = :runId AND ended_ms IS NULL AND status = 'started' AND executor = 'inline'`,
    ),
    setInput: db.query<Pick<Attempt, "id" | "input">>(
      "UPDATE attempts SET input_json = :inputJson WHERE id = :id",
    ),
    latestOfStep: db.query<StepKey, Attempt>(
      `SELECT * FROM attempts WHERE run_id = :runId AND step_key = :stepKey
       ORDER BY attempt DESC LIMIT 1`,
    ),
    /** Of every step whose key starts with `prefix`. */
    latestOfSteps: db.query<
      { runId: string; prefix: string },
      Pick<Attempt, "stepKey" | "rank" | "status" | "output" | "attempt">
    >(
      `SELECT step_key, rank, status, output_json, attempt FROM attempts
       WHERE ${ofSteps} AND NOT EXISTS (SELECT 1 FROM attempts AS later WHERE later.run_id = :runId
         AND later.step_key = attempts.step_key AND later.attempt > attempts.attempt)
       ORDER BY step_key`,
    ),
    /** Every attempt of those steps, from the one after `stepKey` and `attempt`. */
    pageOfSteps: db.query<
      StepKey & { prefix: string; attempt: number; limit: number },
      Pick<Attempt, "stepKey" | "rank" | "status" | "output" | "attempt">
    >(
      `SELECT step_key, rank, status, output_json, attempt FROM attempts
       WHERE run_id = :runId AND (step_key, attempt) > (:stepKey, :attempt)
         AND step_key < :prefix || '\u{10ffff}'
       ORDER BY step_key, attempt LIMIT :limit`,
    ),
    /** From the newest, since the attempts that a retry has replaced come before those. */
    stoppedItems: db.query<StoppedItems, { rank: number }>(
      `SELECT rank FROM attempts INDEXED BY attempts_in_order
       WHERE ${IS_STOPPED_ITEM} ORDER BY id DESC LIMIT +:limit`,
    ),
    stoppedItemsThatMayHaveActed: db.query<StoppedItems, { rank: number }>(
      `SELECT rank FROM attempts INDEXED BY attempts_that_may_have_acted
       WHERE ${IS_STOPPED_ITEM} AND may_have_acted = 1 ORDER BY rank LIMIT +:limit`,
    ),
    countOfSteps: db.query<{ runId: string; prefix: string }, { count: number }>(
      `SELECT count(*) AS count FROM attempts WHERE ${ofSteps}`,
    ),
    outputBytesOfSteps: db.query<{ runId: string; prefix: string }, { bytes: number }>(
      `SELECT coalesce(sum(octet_length(output_json)), 0) AS bytes FROM attempts WHERE ${ofSteps}`,
    ),
    pageOfRun: db.query<{ runId: string; afterId: number; limit: number }, Attempt>(
      `SELECT * FROM attempts INDEXED BY attempts_in_order
       WHERE run_id = :runId AND id > :afterId AND ${IS_LISTED} ORDER BY id LIMIT :limit`,
    ),
    settledAsks: db.query<{ runId: string }, Attempt>(`${ofAsks} ORDER BY last_seq`),
    settledAsk: db.query<{ runId: string; askId: string }, Attempt>(
      `${ofAsks} AND ask_id = :askId ORDER BY id DESC LIMIT 1`,
    ),
    /** The attempts whose worker went silent, since the run was last retried. */
    lapsesOnSameInput: db.query<StepKey & { id: number }, { count: number }>(
      `SELECT count(*) AS count FROM attempts
       WHERE run_id = :runId AND step_key = :stepKey AND status = 'failed'
         AND is_ended_by_lease = 0 AND first_seq > (SELECT reopened_seq FROM runs WHERE id = :runId)
         AND input_json IS NOT DISTINCT FROM (SELECT input_json FROM attempts WHERE id = :id)`,
    ),
    /** One that is queued or with a worker. Those statuses all sort before "waiting". */
    anyActive: db.query<{ runId: string }, { id: number }>(
      `SELECT id FROM attempts INDEXED BY attempts_live
       WHERE run_id = :runId AND ended_ms IS NULL AND status < 'waiting' LIMIT 1`,
    ),
    end: leases.write<AttemptEnd & { id: number; lastSeq: number; nowMs: number }>(
      `UPDATE attempts SET status = :status, output_json = :outputJson, error_json = :errorJson,
         failures = coalesce(:failures, failures), is_final = :isFinal,
         may_have_acted = :mayHaveActed, is_ended_by_lease = :isEndedByLease,
         ended_ms = :nowMs, last_seq = :lastSeq
       WHERE id = :id`,
    ),
    failOffered: leases.write<CutOff>(failWhere(OFFERED_IDS)),
    failUnoffered: db.query<CutOff & { limit: number }>(
      failWhere(`${UNOFFERED_IDS} ORDER BY rank LIMIT +:limit`),
    ),
    anyLive: db.query<{ runId: string }, { id: number }>(`${LIVE_IDS} LIMIT 1`),
    anyUnoffered: db.query<{ runId: string }, { id: number }>(`${UNOFFERED_IDS} LIMIT 1`),
    /** An item that is yet to be offered gets its version and its options then. */
    setVersionOfLive: db.query<{ runId: string; version: number }>(
      `UPDATE attempts SET definition_version = :version WHERE id IN (${OFFERED_IDS})`,
    ),
    setOptionsOfUntaken: db.query<StepOptions & { runId: string }>(
      `UPDATE attempts SET ${SET_OPTIONS} WHERE id IN (${UNTAKEN_IDS})`,
    ),
    redefine: db.query<StepOptions & Pick<Attempt, "id" | "input" | "takesRunInput">>(
      `UPDATE attempts SET ${SET_OPTIONS}, input_json = :inputJson, takes_run_input = :takesRunInput
       WHERE id = :id`,
    ),
    /** The code that asks for the step again may be newer than that which first did. */
    redefineInline: db.query<
      Pick<NewAttempt, "effect" | "timeoutMs" | "retry"> & { id: number; spanId?: string }
    >(
      `UPDATE attempts SET effect = coalesce(:effect, 'at_least_once'), timeout_ms = :timeoutMs,
         retry_json = :retryJson, span_id = coalesce(:spanId, span_id)
       WHERE id = :id`,
    ),
    reroute: db.query<Pick<Attempt, "id" | "queue" | "filesOwner">>(
      "UPDATE attempts SET queue = coalesce(:queue, ''), files_owner = :filesOwner WHERE id = :id",
    ),
    keepLateResult: db.query<Pick<Attempt, "id" | "lateResult">>(
      "UPDATE attempts SET late_result_json = :lateResultJson WHERE id = :id",
    ),
    keepLastOutput: db.query<{ id: number; lastOutput: string }>(
      "UPDATE attempts SET last_output = :lastOutput WHERE id = :id",
    ),
    charge: leases.write<{ id: number } & Charge>(
      `UPDATE attempts SET cost_usd = :costUsd, usage_json = :usageJson,
         is_cost_estimated = :isCostEstimated, priced_as = :pricedAs
       WHERE id = :id`,
    ),
  };
}
