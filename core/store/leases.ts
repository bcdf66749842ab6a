// The attempts that workers hold. Every report names one, so they are cached from their grant.

import { type Attempt, ATTEMPT_REF, type AttemptRef } from "./attempts.ts";
import type { Database } from "./database.ts";
import type { Query } from "./query.ts";
import type { RowCache } from "./row_cache.ts";

/** What a worker's heartbeat or report needs of an attempt. */
export type LeasedAttempt =
  & AttemptRef
  & Pick<
    Attempt,
    | "project"
    | "status"
    | "leaseToken"
    | "leaseOwner"
    | "leasedMs"
    | "deadlineMs"
    | "endedMs"
    | "isEndedByLease"
    | "processGroup"
    | "costUsd"
    | "usage"
  >;

export interface Grant extends Pick<Attempt, "project" | "deadlineMs" | "processGroup"> {
  token: string;
  owner?: string;
  untilMs?: number;
  maxCostUsd?: number;
  isStarted: boolean;
  nowMs: number;
}

export type Leases = ReturnType<typeof leaseQueries>;

export function leaseQueries(db: Database, cache: RowCache) {
  const recent = cache.cached(
    db.query<{ id: number }, LeasedAttempt>(
      `SELECT ${ATTEMPT_REF}, project, status, lease_token, lease_owner, leased_ms, deadline_ms,
         ended_ms, is_ended_by_lease, process_group, cost_usd, usage_json
       FROM attempts WHERE id = :id`,
    ),
    ({ id }) => id,
  );
  const grant = db.query<Grant & { id: number }>(
    `UPDATE attempts SET status = CASE WHEN :isStarted = 1 THEN 'started' ELSE 'leased' END,
       lease_token = :token, lease_owner = :owner, leased_ms = :nowMs, lease_until_ms = :untilMs,
       started_ms = CASE WHEN :isStarted = 1 THEN CAST(:nowMs AS BIGINT) END,
       deadline_ms = :deadlineMs,
       may_have_acted = CASE WHEN :isStarted = 1 AND effect = 'at_most_once' THEN 1
         ELSE may_have_acted END,
       process_group = :processGroup, max_cost_usd = :maxCostUsd
     WHERE id = :id`,
  );

  /** Every write that changes a `LeasedAttempt` is one of these, by the attempt or by its run. */
  function write<Params extends { id: number } | { runId: string }>(
    sql: string,
  ): Pick<Query<Params, never>, "sql" | "run"> {
    const statement = db.query<Params>(sql);
    return {
      sql: statement.sql,
      run(params: Params): void {
        statement.run(params);
        const which: { id: number } | { runId: string } = params;
        if ("id" in which) recent.update(which, () => undefined);
        else recent.dropWhere(({ runId }) => runId === which.runId);
      },
    };
  }

  return {
    write,
    byId: recent.read,
    grant: {
      sql: grant.sql,
      run(pending: AttemptRef, lease: Grant): void {
        grant.run({ id: pending.id, ...lease });
        recent.put(pending, granted(pending, lease));
      },
    },
    start: write<{ id: number; nowMs: number }>(
      `UPDATE attempts SET started_ms = :nowMs,
         may_have_acted = CASE WHEN effect = 'at_most_once' THEN 1 ELSE 0 END
       WHERE id = :id`,
    ),
    renew: write<{ id: number; untilMs: number }>(
      `UPDATE attempts SET status = CASE WHEN started_ms IS NULL THEN 'leased' ELSE 'started' END,
         lease_until_ms = :untilMs, orphaned_ms = NULL, reclaim_until_ms = NULL
       WHERE id = :id`,
    ),
    orphan: write<{ id: number; untilMs: number; nowMs: number }>(
      `UPDATE attempts SET status = 'orphaned', orphaned_ms = :nowMs, reclaim_until_ms = :untilMs
       WHERE id = :id`,
    ),
    forgetProcess: write<{ id: number }>("UPDATE attempts SET process_group = NULL WHERE id = :id"),
  };
}

/** The row that `grant` leaves. `pending` may have other fields, which are no part of it. */
function granted(pending: AttemptRef, lease: Grant): LeasedAttempt {
  const { isStarted, nowMs } = lease;
  return {
    id: pending.id,
    runId: pending.runId,
    stepKey: pending.stepKey,
    attempt: pending.attempt,
    nodeId: pending.nodeId,
    agentId: pending.agentId,
    kind: pending.kind,
    effect: pending.effect,
    rank: pending.rank,
    failures: pending.failures,
    mayHaveActed: pending.mayHaveActed || (isStarted && pending.effect === "at_most_once"),
    startedMs: isStarted ? nowMs : undefined,
    queue: pending.queue,
    filesOwner: pending.filesOwner,
    project: lease.project,
    status: isStarted ? "started" : "leased",
    leaseToken: lease.token,
    leaseOwner: lease.owner,
    leasedMs: nowMs,
    deadlineMs: lease.deadlineMs,
    isEndedByLease: false,
    processGroup: lease.processGroup,
  };
}
