// The places, queues and totals of the limits that runs share. See core/engine/limits.

import type { Attempt } from "./attempts.ts";
import type { Database } from "./database.ts";

/** One thing that can run out: a limit's runs, steps, rate or dollars, for one value of its `per`. */
export interface Need {
  allowance: string;
  kind: "runs" | "usd" | "rate" | "steps";
  limitName: string;
  /** Empty if the limit has no `per`. */
  perValue: string;
}

/** A run, or with `attemptId` one of its attempts. */
export type Holder = { runId: string; attemptId?: number };
export type Waiter = Holder & { position: number; queueId: string };

export interface LimitQueue {
  id: string;
  needs: Need[];
  fairKey?: string;
  nodeKey?: string;
  project: string;
  allowance: string;
  limitName: string;
  isUnserved?: boolean;
  position: number;
  firstPosition: number;
  moves: number;
}

/** What decides which limits an attempt is under. */
export type LimitedAttempt = Pick<
  Attempt,
  | "id"
  | "runId"
  | "stepKey"
  | "nodeId"
  | "kind"
  | "limitName"
  | "executor"
  | "status"
  | "blockedBy"
  | "queue"
>;

type OfValue = Pick<Need, "limitName" | "perValue">;
type Spend = { untilMs: number; spent: number; peak: number };
type OfLimit = { limitName: string; project: string };
/** `used` is by all projects together. */
export type Use = { perValue: string; isOfProject: boolean; used: number };
type Count = { count: number };
type Hashes = { configHash: string; needsHash: string };

const LIMITED =
  "id, run_id, step_key, node_id, kind, limit_name, executor, status, blocked_by, queue";
const OF_HOLDER = "run_id = :runId AND attempt_id IS NOT DISTINCT FROM :attemptId";
const OF_VALUE = "limit_name = :limitName AND per_value = :perValue";
const USE = "per_value, max(CASE WHEN project = :project THEN 1 ELSE 0 END) AS is_of_project";

export function limitPlaceQueries(db: Database) {
  return {
    take: db.query<Holder & Need & { project: string }>(
      `INSERT INTO limit_places (run_id, attempt_id, allowance, kind, limit_name, per_value, project)
       VALUES (:runId, :attemptId, :allowance, :kind, :limitName, :perValue, :project)`,
    ),
    count: db.query<{ allowance: string }, Count>(
      "SELECT count(*) AS count FROM limit_places WHERE allowance = :allowance",
    ),
    ofHolder: db.query<Holder, Need>(
      `SELECT allowance, kind, limit_name, per_value FROM limit_places WHERE ${OF_HOLDER}`,
    ),
    free: db.query<Holder, { allowance: string }>(
      `DELETE FROM limit_places WHERE ${OF_HOLDER} RETURNING allowance`,
    ),
    freeOne: db.query<Holder & { allowance: string }>(
      `DELETE FROM limit_places WHERE ${OF_HOLDER} AND allowance = :allowance`,
    ),
    freeOfSteps: db.query<{ runId: string }, { allowance: string }>(
      "DELETE FROM limit_places WHERE run_id = :runId AND attempt_id IS NOT NULL RETURNING allowance",
    ),
    /** Those of the node's ready attempts, and of the steps that a function of its version would run. */
    holdersAtNode: db.query<
      { project: string; definitionId: string; definitionVersion: number; nodeId: string },
      Holder
    >(
      `SELECT DISTINCT run_id, attempt_id FROM limit_places INDEXED BY limit_places_by_holder
       WHERE EXISTS (SELECT 1 FROM attempts
         WHERE id = attempt_id AND +status = 'pending' AND blocked_by IS NULL
         AND attempts.project = :project AND definition_id = :definitionId
         AND definition_version = :definitionVersion AND (node_id = :nodeId OR executor = 'inline'))`,
    ),
    holdersInQueue: db.query<{ queue: string }, Holder>(
      `SELECT DISTINCT run_id, attempt_id FROM limit_places INDEXED BY limit_places_by_holder
       WHERE EXISTS (SELECT 1 FROM attempts
         WHERE id = attempt_id AND status = 'pending' AND blocked_by IS NULL AND queue = :queue)`,
    ),
    /** The runs in which a place is had by a step that has not begun, or kept by a waiter. */
    runsWithUnusedPlaces: db.query<void, { id: string }>(
      `SELECT DISTINCT run_id AS id FROM limit_places INDEXED BY limit_places_by_holder
       WHERE EXISTS (SELECT 1 FROM attempts WHERE id = attempt_id AND +status = 'pending')
         OR EXISTS (SELECT 1 FROM limit_waiters WHERE limit_waiters.run_id = limit_places.run_id)`,
    ),
    uses: db.query<OfLimit & Pick<Need, "kind">, Use>(
      `SELECT ${USE}, count(*) AS used FROM limit_places
       WHERE limit_name = :limitName AND kind = :kind GROUP BY per_value`,
    ),

    addStart: db.query<OfValue & { project: string; nowMs: number }>(
      "INSERT INTO limit_starts VALUES (:limitName, :perValue, :project, :nowMs)",
    ),
    startsAfter: db.query<OfValue & { afterMs: number }, Count & { oldestMs?: number }>(
      `SELECT count(*) AS count, min(started_ms) AS oldest_ms FROM limit_starts
       WHERE ${OF_VALUE} AND started_ms > :afterMs`,
    ),
    forgetStarts: db.query<{ limitName: string; upToMs: number }>(
      "DELETE FROM limit_starts WHERE limit_name = :limitName AND started_ms <= :upToMs",
    ),
    startedLimits: db.query<void, { limitName: string }>(
      "SELECT DISTINCT limit_name FROM limit_starts",
    ),
    startUses: db.query<OfLimit & { afterMs: number }, Use>(
      `SELECT ${USE}, count(*) AS used FROM limit_starts
       WHERE limit_name = :limitName AND started_ms > :afterMs GROUP BY per_value`,
    ),

    spend: db.query<OfValue & { nowMs: number }, Spend>(
      `SELECT until_ms, spent, peak FROM limit_spend WHERE ${OF_VALUE} AND until_ms > :nowMs`,
    ),
    setSpend: db.query<OfValue & Spend & { project: string }>(
      `INSERT INTO limit_spend VALUES (:limitName, :perValue, :project, :untilMs, :spent, :peak)
       ON CONFLICT (limit_name, per_value) DO UPDATE
         SET project = :project, until_ms = :untilMs, spent = :spent, peak = :peak`,
    ),
    setPeriodEnd: db.query<{ limitName: string; untilMs: number }>(
      "UPDATE limit_spend SET until_ms = :untilMs WHERE limit_name = :limitName",
    ),
    forgetSpend: db.query<{ nowMs: number }>("DELETE FROM limit_spend WHERE until_ms <= :nowMs"),
    spendUses: db.query<OfLimit & { nowMs: number }, Use>(
      `SELECT ${USE}, sum(spent) / 1e9 AS used FROM limit_spend
       WHERE limit_name = :limitName AND until_ms > :nowMs GROUP BY per_value`,
    ),
  };
}

export function limitQueueQueries(db: Database) {
  const inOrder = "ORDER BY position, first_position";
  const clearings = ["limit_places", "limit_waiters", "limit_queues"]
    .map((table) => db.query<void>(`DELETE FROM ${table}`));
  return {
    state: db.query<void, Hashes & { lastOlderOrdinal: number }>(
      "SELECT config_hash, needs_hash, last_older_ordinal FROM limit_state WHERE id = 1",
    ),
    setHashes: db.query<Hashes>(
      "UPDATE limit_state SET config_hash = :configHash, needs_hash = :needsHash WHERE id = 1",
    ),
    markRunsAsOlder: db.query<void>(
      `UPDATE limit_state SET last_older_ordinal = (SELECT coalesce(max(ordinal), 0) FROM runs)
       WHERE id = 1`,
    ),
    nextPosition: db.query<void, { position: number }>(
      "UPDATE limit_state SET position = position + 1 WHERE id = 1 RETURNING position",
    ),
    /** Forgets who has a place and who waits. Starts and spend are kept. */
    clear: () => clearings.forEach(({ run }) => run()),

    add: db.query<Omit<LimitQueue, "firstPosition" | "moves">>(
      `INSERT INTO limit_queues
         (id, needs_json, fair_key, node_key, project, allowance, limit_name, position, first_position)
       VALUES (:id, :needsJson, :fairKey, :nodeKey, :project, :allowance, :limitName, :position, :position)`,
    ),
    byId: db.query<{ id: string }, LimitQueue>("SELECT * FROM limit_queues WHERE id = :id"),
    waitingFor: db.query<{ allowance: string; limit: number }, LimitQueue>(
      `SELECT * FROM limit_queues WHERE allowance = :allowance AND is_unserved = 0
       ${inOrder} LIMIT +:limit`,
    ),
    ofLimit: db.query<OfLimit & { limit: number }, LimitQueue>(
      `SELECT * FROM limit_queues WHERE limit_name = :limitName AND project = :project
       ${inOrder} LIMIT +:limit`,
    ),
    awaited: db.query<{ after: string; limit: number }, { allowance: string }>(
      `SELECT DISTINCT allowance FROM limit_queues WHERE allowance > :after
       ORDER BY allowance LIMIT +:limit`,
    ),
    move: db.query<Pick<LimitQueue, "id" | "allowance" | "limitName">>(
      `UPDATE limit_queues SET allowance = :allowance, limit_name = :limitName, moves = moves + 1
       WHERE id = :id`,
    ),
    setFirst: db.query<{ id: string; position: number }>(
      `UPDATE limit_queues SET first_position = :position, moves = 0,
         position = CASE WHEN fair_key IS NULL THEN :position ELSE position END
       WHERE id = :id AND first_position <> :position`,
    ),
    putFirst: db.query<{ id: string; position: number }>(
      `UPDATE limit_queues SET first_position = :position, moves = 0,
         position = CASE WHEN :position < position THEN :position ELSE position END
       WHERE id = :id`,
    ),
    sendToBack: db.query<{ fairKey: string; position: number }>(
      "UPDATE limit_queues SET position = :position WHERE fair_key = :fairKey",
    ),
    setUnserved: db.query<{ nodeKey: string; isUnserved: boolean }, LimitQueue>(
      `UPDATE limit_queues SET is_unserved = :isUnserved
       WHERE node_key = :nodeKey AND is_unserved <> :isUnserved RETURNING *`,
    ),
    unservedNodes: db.query<void, { nodeKey: string }>(
      "SELECT DISTINCT node_key FROM limit_queues INDEXED BY limit_queues_unserved WHERE is_unserved = 1",
    ),
    delete: db.query<{ id: string }>("DELETE FROM limit_queues WHERE id = :id"),

    addWaiter: db.query<Waiter>(
      "INSERT INTO limit_waiters VALUES (:position, :queueId, :runId, :attemptId)",
    ),
    waiter: db.query<Holder, Waiter>(`SELECT * FROM limit_waiters WHERE ${OF_HOLDER}`),
    waiters: db.query<{ queueId: string; limit: number }, Waiter>(
      "SELECT * FROM limit_waiters WHERE queue_id = :queueId ORDER BY position LIMIT +:limit",
    ),
    anyWaiterOfRun: db.query<{ runId: string }, Waiter>(
      "SELECT * FROM limit_waiters WHERE run_id = :runId ORDER BY attempt_id NULLS FIRST LIMIT 1",
    ),
    oldestWaiters: db.query<{ limit: number }, Waiter>(
      `SELECT * FROM limit_waiters WHERE position > ${Number.MIN_SAFE_INTEGER}
       ORDER BY position LIMIT +:limit`,
    ),
    countBefore: db.query<{ queueId: string; position: number; limit: number }, Count>(
      `SELECT count(*) AS count FROM (SELECT 1 FROM limit_waiters
         WHERE queue_id = :queueId AND position < :position LIMIT +:limit) AS ahead`,
    ),
    countOfLimit: db.query<{ limitName: string }, Count & { allowance: string }>(
      `SELECT allowance, count(*) AS count FROM limit_queues JOIN limit_waiters ON queue_id = id
       WHERE limit_name = :limitName GROUP BY allowance`,
    ),
    deleteWaiter: db.query<Holder, Waiter>(
      `DELETE FROM limit_waiters WHERE ${OF_HOLDER} RETURNING *`,
    ),
    deleteWaitersOfRun: db.query<{ runId: string }, Waiter>(
      "DELETE FROM limit_waiters WHERE run_id = :runId RETURNING *",
    ),

    attempt: db.query<{ id: number }, LimitedAttempt>(
      `SELECT ${LIMITED} FROM attempts WHERE id = :id`,
    ),
    /** Those that are with a worker, or that nothing but a limit keeps from one. */
    attemptsOfRun: db.query<{ runId: string }, LimitedAttempt>(
      `SELECT ${LIMITED} FROM attempts INDEXED BY attempts_live
       WHERE run_id = :runId AND ended_ms IS NULL AND status <> 'waiting'
         AND (blocked_by IS NULL OR blocked_by = 'limit') ORDER BY +id`,
    ),
    runningRuns: db.query<void, { id: string }>(
      "SELECT id FROM runs INDEXED BY runs_by_status WHERE status = 'running' ORDER BY ordinal",
    ),
  };
}
