// The reads behind a run's timeline and graph.

import type { AgentStatus } from "./agents.ts";
import { type Attempt, IS_LISTED, type Step } from "./attempts.ts";
import type { Database } from "./database.ts";

type OfRun = { runId: string };
export type Range = { after: number; before: number; limit: number };

export type StepStatus =
  | "running"
  | "retrying"
  | "queued"
  | "failed"
  | "cancelled"
  | "succeeded"
  | "skipped";

/** As little of an attempt as counting and searching need. */
export type BriefAttempt =
  & Omit<Step, "runId">
  & Pick<Attempt, "id" | "attempt" | "kind" | "costUsd" | "createdMs" | "endedMs">
  & {
    /** Set on a step's latest attempt only. */
    stepStatus?: StepStatus;
    /** It failed by itself, and was not cut off by the end of its run. */
    isError: boolean;
  };

export const ATTEMPT_HEAD =
  `id, run_id, step_key, attempt, node_id, agent_id, kind, effect, status, blocked_by, span_id, lease_owner, cost_usd,
   is_cost_estimated, priced_as, called_workflow,
   failures, created_ms, leased_ms, started_ms, ended_ms, first_seq, last_seq, usage_json, error_json`;

const LISTED = `SELECT ${ATTEMPT_HEAD}`;
const OF_RUN_IN_ORDER =
  `FROM attempts INDEXED BY attempts_in_order WHERE run_id = :runId AND ${IS_LISTED}`;

const STEP_STATUS = `CASE
  WHEN status = 'pending' THEN 'queued'
  WHEN ended_ms IS NULL THEN 'running'
  WHEN error_json IS NULL THEN status
  WHEN EXISTS (SELECT 1 FROM attempts AS later WHERE later.run_id = :runId
    AND later.step_key = attempts.step_key AND later.attempt > attempts.attempt) THEN NULL
  WHEN error_json ->> 'class' = 'cancelled' THEN 'cancelled'
  WHEN EXISTS (SELECT 1 FROM timers
    WHERE timers.run_id = :runId AND timers.step_key = attempts.step_key) THEN 'retrying'
  ELSE 'failed' END`;

export function timelineQueries(db: Database) {
  const inRange = (order: string) =>
    db.query<OfRun & Range, Attempt>(
      `${LISTED} ${OF_RUN_IN_ORDER} AND id > :after AND id < :before
       ORDER BY id ${order} LIMIT :limit`,
    );
  return {
    firstAttempts: inRange("ASC"),
    lastAttempts: inRange("DESC"),
    attemptCount: db.query<OfRun, { count: number }>(`SELECT count(*) AS count ${OF_RUN_IN_ORDER}`),
    attemptById: db.query<OfRun & { id: number }, Attempt>(
      `${LISTED} FROM attempts WHERE id = :id AND run_id = :runId`,
    ),
    attemptIdsOfStep: db.query<OfRun & { stepKey: string }, { id: number }>(
      `SELECT id FROM attempts WHERE run_id = :runId AND step_key = :stepKey AND ${IS_LISTED}
       ORDER BY attempt`,
    ),
    briefAttempts: db.query<OfRun & { after: number; limit: number }, BriefAttempt>(
      `SELECT id, step_key, attempt, node_id, agent_id, kind, called_workflow, cost_usd, created_ms,
         ended_ms, ${STEP_STATUS} AS step_status, error_json ->> 'class' <> 'cancelled' AS is_error
       ${OF_RUN_IN_ORDER} AND id > :after ORDER BY id LIMIT :limit`,
    ),
    calledWorkflowOf: db.query<OfRun & { stepKey: string }, Pick<Step, "calledWorkflow">>(
      "SELECT called_workflow FROM attempts WHERE run_id = :runId AND step_key = :stepKey LIMIT 1",
    ),
    agentStatus: db.query<OfRun & { agentId: string }, { status: AgentStatus; isStopped: boolean }>(
      "SELECT status, is_stopped FROM agents WHERE run_id = :runId AND id = :agentId",
    ),
    /** Paused agents are the last to be left out. */
    someAgents: db.query<OfRun & { limit: number }, { body: object }>(
      `SELECT body_json FROM agents WHERE ordinal IN (
         SELECT ordinal FROM agents INDEXED BY agents_by_status WHERE run_id = :runId
         ORDER BY status <> 'paused', ordinal LIMIT :limit)
       ORDER BY ordinal`,
    ),
  };
}
