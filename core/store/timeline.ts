// The reads behind a run's timeline and graph.

import type { DatabaseSync } from "node:sqlite";
import type { AgentStatus } from "./agents.ts";
import { type Attempt, IS_LISTED, type Step } from "./attempts.ts";
import { query } from "./query.ts";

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

export function timelineQueries(db: DatabaseSync) {
  const inRange = (order: string) =>
    query<OfRun & Range, Attempt>(
      db,
      `${LISTED} ${OF_RUN_IN_ORDER} AND id > :after AND id < :before
       ORDER BY id ${order} LIMIT :limit`,
    );
  return {
    firstAttempts: inRange("ASC"),
    lastAttempts: inRange("DESC"),
    attemptCount: query<OfRun, { count: number }>(
      db,
      `SELECT count(*) AS count ${OF_RUN_IN_ORDER}`,
    ),
    attemptById: query<OfRun & { id: number }, Attempt>(
      db,
      `${LISTED} FROM attempts WHERE id = :id AND run_id = :runId`,
    ),
    attemptIdsOfStep: query<OfRun & { stepKey: string }, { id: number }>(
      db,
      `SELECT id FROM attempts WHERE run_id = :runId AND step_key = :stepKey AND ${IS_LISTED}
       ORDER BY attempt`,
    ),
    briefAttempts: query<OfRun & { after: number; limit: number }, BriefAttempt>(
      db,
      `SELECT id, step_key, attempt, node_id, agent_id, kind, called_workflow, cost_usd, created_ms,
         ended_ms, ${STEP_STATUS} AS step_status, error_json ->> 'class' <> 'cancelled' AS is_error
       ${OF_RUN_IN_ORDER} AND id > :after ORDER BY id LIMIT :limit`,
    ),
    calledWorkflowOf: query<OfRun & { stepKey: string }, Pick<Step, "calledWorkflow">>(
      db,
      "SELECT called_workflow FROM attempts WHERE run_id = :runId AND step_key = :stepKey LIMIT 1",
    ),
    agentStatus: query<OfRun & { agentId: string }, { status: AgentStatus }>(
      db,
      "SELECT status FROM agents WHERE run_id = :runId AND id = :agentId",
    ),
    /** Paused agents are the last to be left out. */
    someAgents: query<OfRun & { limit: number }, { body: object }>(
      db,
      `SELECT body_json FROM agents WHERE ordinal IN (
         SELECT ordinal FROM agents INDEXED BY agents_by_status WHERE run_id = :runId
         ORDER BY status <> 'paused', ordinal LIMIT :limit)
       ORDER BY ordinal`,
    ),
  };
}
