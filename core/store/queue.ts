// The attempts table as a queue: what is ready, what is blocked, and who holds what.

import {
  type Attempt,
  ATTEMPT_REF,
  type AttemptRef,
  type Blocker,
  type Executor,
  SET_OPTIONS,
  type StepOptions,
  UNTAKEN_IDS,
} from "./attempts.ts";
import type { Database } from "./database.ts";

/** The user's workers have one queue for each version of each definition. */
export type Queue = { definitionId: string; definitionVersion: number };
export type ProjectQueue = Queue & { project: string };
/** The oldest run's ready attempt at one node of a definition. */
export type NodeHead = Pick<Attempt, "runId" | "stepKey" | "nodeId" | "createdMs">;

/** A ready attempt in one of the queues that `ray worker` serves. */
export type QueueHead = Pick<Attempt, "runId" | "stepKey" | "createdMs"> & { queue: string };

export type ReadyAttempt =
  & AttemptRef
  & Pick<Attempt, "timeoutMs" | "spanId" | "takesRunInput">
  & { runOrdinal: number };

const READY = `SELECT ${ATTEMPT_REF}, timeout_ms, span_id, takes_run_input, run_ordinal`;
export const READY_FOR_WORKERS =
  "status = 'pending' AND executor = 'worker' AND blocked_by IS NULL";
export const READY_LOCALLY = "status = 'pending' AND executor = 'local' AND blocked_by IS NULL";
const FOR_WORKERS = `FROM attempts INDEXED BY attempts_ready WHERE ${READY_FOR_WORKERS}`;
const IN_QUEUE = `project = :project AND definition_id = :definitionId
  AND definition_version = :definitionVersion`;
const BY_NODE =
  `FROM attempts INDEXED BY attempts_ready_by_node WHERE ${READY_FOR_WORKERS} AND ${IN_QUEUE}`;
const LOCAL = `${READY} FROM attempts INDEXED BY attempts_ready_locally
  WHERE ${READY_LOCALLY} AND kind = :kind`;
/** No other worker has the step's files, and no other machine is at work in its worktree. */
const MAY_GO_TO_WORKER = `(files_owner IS NULL OR (
  NOT EXISTS (SELECT 1 FROM placements WHERE run_id = attempts.run_id
    AND files_owner = attempts.files_owner AND queue = attempts.queue AND worker_id <> :workerId)
  AND NOT EXISTS (SELECT 1 FROM worktrees
    CROSS JOIN attempts AS busy INDEXED BY attempts_with_processes
    WHERE worktrees.run_id = attempts.run_id AND worktrees.agent_id = attempts.files_owner
      AND holder <> :workerId AND busy.run_id = attempts.run_id
      AND busy.files_owner = attempts.files_owner AND busy.process_group IS NOT NULL)))`;
const LIVE = "attempts INDEXED BY attempts_live";
const PENDING_IN_RUN = "run_id = :runId AND ended_ms IS NULL AND status = 'pending'";
const readyInRun = (executor: Executor) =>
  `${PENDING_IN_RUN} AND blocked_by IS NULL AND +executor = '${executor}'`;
const WITH_PROCESS = `FROM attempts INDEXED BY attempts_with_processes
  WHERE process_group IS NOT NULL`;

export function queueQueries(db: Database) {
  return {
    /** The project's first queue after this one that has a ready attempt. */
    queueAfter: db.query<ProjectQueue, Queue>(
      `SELECT definition_id, definition_version ${FOR_WORKERS} AND project = :project
         AND (definition_id, definition_version) >= (:definitionId, :definitionVersion + 1)
       ORDER BY definition_id, definition_version LIMIT 1`,
    ),
    /** The same across all projects. Pass empty names to get the first. */
    anyQueueAfter: db.query<ProjectQueue, ProjectQueue>(
      `SELECT project, definition_id, definition_version ${FOR_WORKERS}
         AND (project, definition_id, definition_version)
           >= (:project, :definitionId, :definitionVersion + 1)
       ORDER BY project, definition_id, definition_version LIMIT 1`,
    ),
    readyIn: db.query<ProjectQueue & { limit: number }, ReadyAttempt>(
      `${READY} ${FOR_WORKERS} AND ${IN_QUEUE} ORDER BY run_ordinal, rank LIMIT +:limit`,
    ),
    nodeAfter: db.query<ProjectQueue & { nodeId: string }, NodeHead>(
      `SELECT node_id, run_id, step_key, created_ms ${BY_NODE} AND node_id > :nodeId
       ORDER BY node_id, run_ordinal, rank LIMIT 1`,
    ),
    readyAtNode: db.query<ProjectQueue & { nodeId: string; limit: number }, ReadyAttempt>(
      `${READY} ${BY_NODE} AND node_id = :nodeId ORDER BY run_ordinal, rank LIMIT +:limit`,
    ),
    byId: db.query<{ id: number }, ReadyAttempt & Pick<Attempt, "blockedBy">>(
      `${READY}, blocked_by FROM attempts WHERE id = :id`,
    ),
    readyInRun: db.query<{ runId: string; limit: number }, ReadyAttempt>(
      `${READY} FROM ${LIVE} WHERE ${readyInRun("worker")}
       ORDER BY rank LIMIT +:limit`,
    ),
    anyReadyInRun: db.query<{ runId: string }, { id: number }>(
      `SELECT id FROM ${LIVE} WHERE ${readyInRun("worker")} LIMIT 1`,
    ),
    nextLocal: db.query<
      Pick<Attempt, "kind" | "queue"> & { workerId: string; after: number },
      ReadyAttempt
    >(
      `${LOCAL} AND queue = :queue AND run_ordinal > :after AND ${MAY_GO_TO_WORKER}
       ORDER BY run_ordinal, id LIMIT 1`,
    ),
    /** Pass the empty name, which is the daemon's own queue, to get the first. */
    namedQueueAfter: db.query<{ queue: string }, QueueHead>(
      `SELECT queue, run_id, step_key, created_ms FROM attempts INDEXED BY attempts_ready_locally
       WHERE ${READY_LOCALLY} AND queue > :queue ORDER BY queue, kind, run_ordinal LIMIT 1`,
    ),
    nextLocalOfRun: db.query<Pick<Attempt, "kind" | "runId">, ReadyAttempt>(
      `${LOCAL} AND queue = '' AND run_ordinal = (SELECT ordinal FROM runs WHERE id = :runId)
       ORDER BY id LIMIT 1`,
    ),
    anyPendingTurn: db.query<{ runId: string }, { id: number }>(
      `SELECT id FROM ${LIVE} WHERE ${readyInRun("local")} AND kind = 'agent' LIMIT 1`,
    ),

    /** With no `blocker`, it is ready again. */
    block: db.query<{ id: number; blocker?: Blocker }>(
      "UPDATE attempts SET blocked_by = :blocker WHERE id = :id",
    ),
    /** It leaves those that have their places in a shared limit. */
    blockAll: db.query<{ runId: string; blocker: Blocker }>(
      `UPDATE ${LIVE} SET blocked_by = :blocker WHERE ${PENDING_IN_RUN} AND blocked_by IS NULL
         AND NOT EXISTS (SELECT 1 FROM limit_places
           WHERE limit_places.run_id = :runId AND attempt_id = attempts.id)`,
    ),
    unblock: db.query<{ runId: string; blocker: Blocker }, Pick<Attempt, "id" | "rank">>(
      `UPDATE ${LIVE} SET blocked_by = NULL WHERE ${PENDING_IN_RUN} AND blocked_by = :blocker
       RETURNING id, rank`,
    ),
    offerItems: db.query<
      StepOptions & { runId: string; version: number; limit: number },
      Pick<Attempt, "id" | "rank">
    >(
      `UPDATE attempts SET blocked_by = NULL, definition_version = :version, ${SET_OPTIONS}
       WHERE id IN (SELECT id FROM ${LIVE} WHERE ${PENDING_IN_RUN} AND blocked_by = 'fan_out'
         ORDER BY rank LIMIT +:limit)
       RETURNING id, rank`,
    ),
    untaken: db.query<{ runId: string }, { count: number }>(
      `SELECT count(*) AS count FROM (${UNTAKEN_IDS}) AS untaken`,
    ),
    turnsInFlight: db.query<{ runId?: string }, { count: number }>(
      `SELECT count(*) AS count ${WITH_PROCESS} AND kind = 'agent' AND queue = ''
         AND (CAST(:runId AS TEXT) IS NULL OR run_id = :runId)`,
    ),
    /** The steps that are under way or about to be, and what the turns among them may still spend. */
    budgetShares: db.query<{ runId: string }, { steps: number; turns: number; usd: number }>(
      `SELECT count(max_cost_usd) AS turns,
         coalesce(sum(CASE WHEN max_cost_usd > coalesce(cost_usd, 0)
           THEN max_cost_usd - coalesce(cost_usd, 0) END), 0) AS usd,
         (SELECT count(*) FROM ${LIVE}
          WHERE run_id = :runId AND ended_ms IS NULL AND status <> 'waiting') +
         (SELECT count(*) FROM timers
          WHERE run_id = :runId AND kind IN ('retry', 'usage_limit')) AS steps
       ${WITH_PROCESS} AND run_id = :runId`,
    ),

    withProcess: db.query<
      { runId?: string },
      & Required<Pick<Attempt, "id" | "leaseToken" | "processGroup" | "startedMs">>
      & Pick<Attempt, "leaseOwner">
    >(
      `SELECT id, lease_token, lease_owner, process_group, started_ms ${WITH_PROCESS}
         AND (CAST(:runId AS TEXT) IS NULL OR run_id = :runId)`,
    ),
    /** With `processGroup`, only the step that has it. */
    heldBy: db.query<
      { workerId: string; processGroup?: number },
      ReadyAttempt & { leaseToken: string; maxCostUsd?: number }
    >(
      `${READY}, lease_token, max_cost_usd ${WITH_PROCESS} AND lease_owner = :workerId
         AND (CAST(:processGroup AS BIGINT) IS NULL OR process_group = :processGroup)`,
    ),
    /** Of the user's workers. Each of their leases has a timer that is due by `untilMs`. */
    leasesByWorker: db.query<
      { project: string; untilMs: number },
      { workerId: string; running: number }
    >(
      `SELECT worker_id, count(*) AS running FROM (
         SELECT (SELECT lease_owner FROM attempts
           WHERE run_id = timers.run_id AND step_key = timers.step_key
             AND +ended_ms IS NULL AND project = :project LIMIT 1) AS worker_id
         FROM timers INDEXED BY timers_by_due
         WHERE due_ms <= :untilMs AND +kind IN ('lease_expiry', 'reclaim')) AS leases
       WHERE worker_id IS NOT NULL GROUP BY worker_id`,
    ),
    place: db.query<Pick<Attempt, "runId" | "filesOwner" | "queue"> & { workerId: string }>(
      `INSERT INTO placements (run_id, files_owner, queue, worker_id)
       VALUES (:runId, :filesOwner, :queue, :workerId) ON CONFLICT DO NOTHING`,
    ),
    placement: db.query<Pick<Attempt, "runId" | "filesOwner" | "queue">, { workerId: string }>(
      `SELECT worker_id FROM placements
       WHERE run_id = :runId AND files_owner = :filesOwner AND queue = :queue`,
    ),
    unplace: db.query<{ workerId: string }>("DELETE FROM placements WHERE worker_id = :workerId"),
    /** Every `ray worker` with a lease has a placement too. */
    knownWorkers: db.query<void, { workerId: string }>(
      "SELECT DISTINCT worker_id FROM placements INDEXED BY placements_by_worker",
    ),
  };
}
