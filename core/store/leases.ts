import type { DatabaseSync } from "node:sqlite";
import { type Attempt, OF_RUN, PENDING_IN_RUN } from "./attempts.ts";
import { query } from "./query.ts";

/** The attempts on offer stand in one queue for each version of each definition. */
export type Queue = { definitionId: string; definitionVersion: number };
export type ProjectQueue = Queue & { project: string };

/** The oldest run's offer among those of one node of a definition. */
export type NodeHead = Pick<Attempt, "runId" | "stepKey" | "createdMs"> & { nodeId: string };

type Step = "id" | "runId" | "stepKey" | "attempt" | "effect" | "rank" | "deadlineMs";

/** What granting a lease needs of an attempt. Its input may be large, and is read apart. */
export type Offer =
  & Pick<Attempt, Step | "kind" | "timeoutMs" | "spanId" | "takesRunInput">
  & { runOrdinal: number };

/** What a worker's heartbeat or report needs of an attempt. */
export type LeasedAttempt = Pick<
  Attempt,
  | Step
  | "project"
  | "status"
  | "failures"
  | "leaseOwner"
  | "leasedMs"
  | "startedMs"
  | "endedMs"
  | "isEndedByLease"
  | "costUsd"
  | "usage"
>;

const STEP = "id, run_id, step_key, attempt, effect, rank, deadline_ms";
const OFFER = `${STEP}, kind, timeout_ms, span_id, takes_run_input, run_ordinal`;

const ON_OFFER = "status = 'pending' AND executor = 'worker' AND is_held = 0";

/** Word for word as in the index, or SQLite would not use it. */
const NODE_ID = "substr(step_key, 1, instr(replace(step_key, '[', '/') || '/', '/') - 1)";
const BY_NODE = `FROM attempts INDEXED BY attempts_on_offer_by_node
  WHERE ${ON_OFFER} AND project = :project AND definition_id = :definitionId
    AND definition_version = :definitionVersion`;

/** The workers' side of the attempts table. */
export function leaseQueries(db: DatabaseSync) {
  return {
    queueAfter: query<Queue & { project: string }, Queue>(
      db,
      `SELECT definition_id, definition_version FROM attempts INDEXED BY attempts_on_offer
       WHERE ${ON_OFFER} AND project = :project
         AND (definition_id, definition_version) >= (:definitionId, :definitionVersion + 1)
       ORDER BY definition_id, definition_version LIMIT 1`,
    ),
    offersIn: query<Queue & { project: string; limit: number }, Offer>(
      db,
      `SELECT ${OFFER} FROM attempts INDEXED BY attempts_on_offer
       WHERE ${ON_OFFER} AND project = :project AND definition_id = :definitionId
         AND definition_version = :definitionVersion
       ORDER BY run_ordinal, rank LIMIT +:limit`,
    ),
    /** The first queue of any project that comes after this one. Begin with empty names. */
    anyQueueAfter: query<ProjectQueue, ProjectQueue>(
      db,
      `SELECT project, definition_id, definition_version FROM attempts INDEXED BY attempts_on_offer
       WHERE ${ON_OFFER} AND (project, definition_id, definition_version)
         >= (:project, :definitionId, :definitionVersion + 1)
       ORDER BY project, definition_id, definition_version LIMIT 1`,
    ),
    nodeAfter: query<ProjectQueue & { nodeId: string }, NodeHead>(
      db,
      `SELECT ${NODE_ID} AS node_id, run_id, step_key, created_ms ${BY_NODE}
         AND ${NODE_ID} > :nodeId ORDER BY ${NODE_ID}, run_ordinal, rank LIMIT 1`,
    ),
    offersAtNode: query<ProjectQueue & { nodeId: string; limit: number }, Offer>(
      db,
      `SELECT ${OFFER} ${BY_NODE} AND ${NODE_ID} = :nodeId
       ORDER BY run_ordinal, rank LIMIT +:limit`,
    ),
    offersOfRun: query<{ runId: string; limit: number }, Offer>(
      db,
      `SELECT ${OFFER} FROM attempts ${OF_RUN}
       WHERE ${PENDING_IN_RUN} AND executor = 'worker' AND is_held = 0 ORDER BY rank LIMIT +:limit`,
    ),
    byToken: query<{ id: number; token: string }, LeasedAttempt>(
      db,
      `SELECT ${STEP}, project, status, failures, lease_owner, leased_ms, started_ms, ended_ms,
         is_ended_by_lease, cost_usd, usage_json
       FROM attempts WHERE id = :id AND lease_token = :token`,
    ),
    anyOfferOfRun: query<{ runId: string }, { id: number }>(
      db,
      `SELECT id FROM attempts ${OF_RUN}
       WHERE ${PENDING_IN_RUN} AND executor = 'worker' AND is_held = 0 LIMIT 1`,
    ),
    grant: query<
      {
        id: number;
        token: string;
        owner: string;
        untilMs: number;
        deadlineMs?: number;
        isStarted: boolean;
        nowMs: number;
      }
    >(
      db,
      `UPDATE attempts SET status = iif(:isStarted, 'started', 'leased'), lease_token = :token,
         lease_owner = :owner, leased_ms = :nowMs, started_ms = iif(:isStarted, :nowMs, NULL),
         lease_until_ms = :untilMs, deadline_ms = :deadlineMs
       WHERE id = :id`,
    ),
    renew: query<{ id: number; untilMs: number }>(
      db,
      `UPDATE attempts SET status = iif(started_ms IS NULL, 'leased', 'started'),
         lease_until_ms = :untilMs, orphaned_ms = NULL, reclaim_until_ms = NULL
       WHERE id = :id`,
    ),
    orphan: query<{ id: number; untilMs: number; nowMs: number }>(
      db,
      `UPDATE attempts SET status = 'orphaned', orphaned_ms = :nowMs, reclaim_until_ms = :untilMs
       WHERE id = :id`,
    ),
  };
}
