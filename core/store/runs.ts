import { type Json, type JsonObject, parseJson } from "../base/json.ts";
import { type Database, hasKey } from "./database.ts";
import type { KeptRow, RowCache } from "./row_cache.ts";
import { runSearchQueries } from "./run_search.ts";

export type FormName = "state" | "step" | "code";
export type EndStatus = "succeeded" | "failed" | "timed_out" | "cancelled";
export type RunStatus = "running" | EndStatus;

export const RUN_STATUSES = ["running", "succeeded", "failed", "timed_out", "cancelled"] as const;

export interface Ending {
  status: EndStatus;
  error?: string;
  failedStepKey?: string;
  /** Whether the workflow undid its work by itself, before it failed. */
  hasCleanedUp?: boolean;
  /** Who cancelled it. */
  by?: string;
}

/** `stopped` and `skipped` are by a forced cancel, during the clean-up or before it. */
export type CleanupEnd = {
  status: "succeeded" | "failed" | "stopped" | "skipped";
  error?: string;
  by?: string;
};
export type CleanupStatus = "pending" | "running" | CleanupEnd["status"];

export interface RunLimits {
  maxSteps?: number;
  maxCostUsd?: number;
  timeoutMs?: number;
}

export interface NewRun extends RunLimits {
  id: string;
  form: FormName;
  project: string;
  definitionId: string;
  definitionVersion: number;
  /** What people call it: one short line, fixed at its start. */
  title?: string;
  deadlineMs?: number;
  /** The highest budget that needs no admin. Unset is any. */
  configuredCostUsd?: number;
  idempotencyKey?: string;
  correlation: Record<string, string | undefined>;
  traceId: string;
  spanId: string;
  rootId: string;
  parentId?: string;
  parentStepKey?: string;
  depth: number;
  /** Who started or forked it, or its root. Unset for a run of 0.1.0. */
  startedBy?: string;
  /** For a fork: its original, which may be gone, and the key of the step that it began at. */
  forkedFromId?: string;
  forkedAt?: string;
  /** Where a step run is, or was when it ended. */
  cursor?: Cursor;
}

export interface Run extends NewRun {
  /** Rises with each run that is created. */
  ordinal: number;
  status: RunStatus;
  error?: string;
  /** The step whose failure ended it, if any. */
  failedStepKey?: string;
  /** Set while it cleans up: how it will end. */
  ending?: Ending;
  cleanupStatus?: CleanupStatus;
  cleanupError?: string;
  /** Where in its journal a person last retried it. */
  reopenedSeq?: number;
  /** Set while a shared limit holds it, for a run with a timeout. */
  heldSinceMs?: number;
  stepsUsed: number;
  costUsd: number;
  unpricedModel?: string;
  createdMs: number;
  updatedMs: number;
  endedMs?: number;
}

export interface Cursor {
  index: number;
  construct: string;
  stepKey?: string;
  /** Of a loop. */
  iteration?: number;
  /** How many items of a foreach are ready or with a worker. */
  released?: number;
  /** Whether its `concurrency` allows more, which it will offer once workers take some. */
  hasMoreToOffer?: boolean;
  /** Set while a large foreach is still writing its items. */
  opening?: Opening;
}

/** How far a foreach has come in writing its items, and how much of its limits they have used. */
export interface Opening {
  nextIndex: number;
  /** Whether a person retried the run, so that some items may have finished already. */
  isRetry: boolean;
  /** Set once all have ended, while their results are collected. */
  isCollecting?: boolean;
  renderedChars: number;
  guardMs: number;
}

/** A page cursor. Runs are listed by `updatedMs` and then `id`, descending, starting after it. */
export type ListKey = Pick<Run, "updatedMs" | "id">;

export function byListOrder(a: ListKey, b: ListKey): number {
  return b.updatedMs - a.updatedMs || (a.id < b.id ? 1 : -1);
}

type ListPage = ListKey & { project: string; status: RunStatus; limit: number };

export function runQueries(db: Database, cache: RowCache) {
  const page = `status = :status AND (updated_ms, id) < (:updatedMs, :id)
    ORDER BY updated_ms DESC, id DESC LIMIT :limit`;
  const recent = cache.cached(
    db.query<{ id: string }, Run>("SELECT * FROM runs WHERE id = :id"),
    ({ id }) => id,
  );

  /** Every update of a run's row is one of these. With no `change`, the row is read again. */
  function write<Params>(sql: string, change?: (run: Run, params: Params) => Run) {
    const statement = db.query<Params>(sql);
    return {
      sql,
      run(params: Params & { id: string }): void {
        statement.run(params);
        recent.update(params, (run) => change?.(run, params));
      },
    };
  }

  const add = db.query<NewRun & { nowMs: number }>(
    `INSERT INTO runs (ordinal, id, form, project, definition_id, definition_version, status,
       cursor_json, max_steps, max_cost_usd, timeout_ms, deadline_ms, idempotency_key,
       correlation_json, trace_id, span_id, root_id, parent_id, parent_step_key, depth, created_ms,
       updated_ms, forked_from_id, forked_at, started_by, configured_cost_usd, title)
     VALUES (:newId, :id, :form, :project, :definitionId, :definitionVersion, 'running',
       :cursorJson, :maxSteps, :maxCostUsd, :timeoutMs, :deadlineMs, :idempotencyKey,
       :correlationJson, :traceId, :spanId, :rootId, :parentId, :parentStepKey, :depth, :nowMs,
       :nowMs, :forkedFromId, :forkedAt, :startedBy, :configuredCostUsd, :title)`,
  );
  return {
    add(fields: NewRun, nowMs: number): Run {
      const run: Run = {
        ...fields,
        ordinal: add.insert({ ...fields, nowMs }),
        status: "running",
        stepsUsed: 0,
        costUsd: 0,
        createdMs: nowMs,
        updatedMs: nowMs,
      };
      recent.put(run, run);
      // A fork has rows before it is a run.
      if (!run.forkedFromId) cache.onNewRun.forEach((listener) => listener(run.id));
      return run;
    },
    byId: recent.read,
    byKey: db.query<{ project: string; idempotencyKey: string }, Run>(
      `SELECT * FROM runs WHERE project = :project AND ${
        hasKey("idempotency_key", ":idempotencyKey")
      }`,
    ),
    page: db.query<ListPage, Run>(`SELECT * FROM runs WHERE project = :project AND ${page}`),
    pageOfDefinition: db.query<ListPage & { definitionId: string }, Run>(
      `SELECT * FROM runs WHERE project = :project AND definition_id = :definitionId AND ${page}`,
    ),
    search: runSearchQueries(db, "project = :project"),
    searchOfDefinition: runSearchQueries(
      db,
      "project = :project AND definition_id = :definitionId",
    ),
    newestStateRuns: db.query<{ before: number; limit: number }, Run>(
      `SELECT * FROM runs INDEXED BY state_runs WHERE form = 'state' AND ordinal < :before
       ORDER BY ordinal DESC LIMIT :limit`,
    ),
    stateRunIds: db.query<{ statuses: RunStatus[] }, { id: string }>(
      `SELECT id FROM runs INDEXED BY state_runs_by_status
       WHERE form = 'state' AND status IN (SELECT value FROM json_each(:statusesJson)) ORDER BY id`,
    ),
    idsInActiveTrees: db.query<void, { id: string }>(
      `WITH roots AS (SELECT id FROM runs INDEXED BY runs_by_status
         WHERE status = 'running' AND +parent_id IS NULL)
       SELECT id FROM roots
       UNION ALL SELECT id FROM runs
       WHERE root_id IN (SELECT id FROM roots) AND parent_id IS NOT NULL`,
    ),
    runningDescendants: db.query<{ rootId: string }, Pick<Run, "id" | "parentId">>(
      `SELECT id, parent_id FROM runs
       WHERE root_id = :rootId AND status = 'running' AND parent_id IS NOT NULL`,
    ),
    runningChildren: db.query<{ runId: string }, Run>(
      "SELECT * FROM runs WHERE parent_id = :runId AND +status = 'running' ORDER BY ordinal",
    ),
    childOfStep: db.query<{ runId: string; stepKey: string }, Run>(
      `SELECT * FROM runs WHERE parent_id = :runId AND parent_step_key = :stepKey
       ORDER BY ordinal DESC LIMIT 1`,
    ),
    countStep: write<object>(
      "UPDATE runs SET steps_used = steps_used + 1 WHERE id = :id",
      (run) => ({ ...run, stepsUsed: run.stepsUsed + 1 }),
    ),
    charge: write<{ costUsd: number; unpricedModel?: string }>(
      `UPDATE runs SET cost_usd = round(cost_usd + :costUsd, 10),
         unpriced_model = coalesce(unpriced_model, :unpricedModel)
       WHERE id = :id`,
    ),
    move: write<{ cursor: Cursor; nowMs: number }>(
      "UPDATE runs SET cursor_json = :cursorJson, updated_ms = :nowMs WHERE id = :id",
      (run, { cursor, nowMs }) => ({ ...run, cursor, updatedMs: nowMs }),
    ),
    /** Touches no index. */
    setCursor: write<{ cursor: Cursor }>(
      "UPDATE runs SET cursor_json = :cursorJson WHERE id = :id",
      (run, { cursor }) => ({ ...run, cursor }),
    ),
    setVersion: write<{ version: number; cursor: Cursor }>(
      "UPDATE runs SET definition_version = :version, cursor_json = :cursorJson WHERE id = :id",
    ),
    setMaxCost: write<{ maxCostUsd?: number }>(
      "UPDATE runs SET max_cost_usd = :maxCostUsd WHERE id = :id",
    ),
    setHeld: write<Pick<Run, "deadlineMs" | "heldSinceMs">>(
      "UPDATE runs SET deadline_ms = :deadlineMs, held_since_ms = :heldSinceMs WHERE id = :id",
    ),
    beginCleanup: write<{ ending: Ending; nowMs: number }>(
      `UPDATE runs SET ending_json = :endingJson, cleanup_status = 'pending', deadline_ms = NULL,
         updated_ms = :nowMs
       WHERE id = :id`,
    ),
    setCleanup: write<{ status: CleanupStatus }>(
      "UPDATE runs SET cleanup_status = :status WHERE id = :id",
    ),
    endCleanup: write<Partial<CleanupEnd>>(
      `UPDATE runs SET ending_json = NULL, cleanup_status = :status, cleanup_error_json = :errorJson
       WHERE id = :id`,
    ),
    end: write<Ending & { nowMs: number }>(
      `UPDATE runs SET status = :status, error_json = :errorJson, ended_ms = :nowMs,
         failed_step_key = :failedStepKey, updated_ms = :nowMs
       WHERE id = :id`,
      (run, { status, error, failedStepKey, nowMs }) => ({
        ...run,
        status,
        error,
        failedStepKey,
        endedMs: nowMs,
        updatedMs: nowMs,
      }),
    ),
    reopen: write<RunLimits & { deadlineMs?: number; nowMs: number }>(
      `UPDATE runs SET status = 'running', error_json = NULL, ended_ms = NULL, updated_ms = :nowMs,
         max_steps = :maxSteps, max_cost_usd = :maxCostUsd, timeout_ms = :timeoutMs,
         deadline_ms = :deadlineMs, unpriced_model = NULL, failed_step_key = NULL,
         cleanup_status = NULL, cleanup_error_json = NULL, held_since_ms = NULL,
         reopened_seq = (SELECT max(seq) FROM journal WHERE run_id = :id)
       WHERE id = :id`,
    ),
    /** So that a repeated start makes a new run, and is not handed half of one being deleted. */
    freeKey: write<object>(
      "UPDATE runs SET idempotency_key = NULL WHERE id = :id AND idempotency_key IS NOT NULL",
    ),
    /** Takes every row of the run with it. */
    delete: cache.forgetting(db.query<{ id: string }>("DELETE FROM runs WHERE id = :id")),
  };
}

type ValueKey = {
  runId: string;
  name:
    | "input"
    | "output"
    | "state"
    | "child_pins"
    | "settings"
    | "secrets"
    | "child_workspaces"
    | "passed_asks"
    | "fork_input"
    | "fork_notes";
};

type PayloadsKey = { runId: string; takesInput?: boolean; takesOutput?: boolean };
type Payloads = { input?: Json; output?: Json; state?: JsonObject };

export function runValueQueries(db: Database, cache: RowCache) {
  const kept = cache.newRunRows();
  const valueOf = (name: ValueKey["name"]) =>
    `(SELECT value_json FROM run_values WHERE run_id = :runId AND name = '${name}')`;
  const set = db.query<ValueKey & { value: Json }>(
    `INSERT INTO run_values (run_id, name, value_json) VALUES (:runId, :name, :valueJson)
     ON CONFLICT (run_id, name) DO UPDATE SET value_json = excluded.value_json`,
  );
  const payloads = db.query<PayloadsKey, Payloads>(
    `SELECT CASE WHEN :takesInput = 1 THEN ${valueOf("input")} END AS input_json,
       CASE WHEN :takesOutput = 1 THEN ${valueOf("output")} END AS output_json,
       ${valueOf("state")} AS state_json`,
  );
  const byName = db.query<ValueKey, { value: Json }>(
    "SELECT value_json FROM run_values WHERE run_id = :runId AND name = :name",
  );
  const parsed = (row: KeptRow | undefined) => row && parseJson(row.json) as Json;

  function get(key: ValueKey): { value: Json } | undefined {
    const rows = kept.of(key.runId);
    if (!rows) return byName.get(key);
    return rows.has(key.name) ? { value: parsed(rows.get(key.name))! } : undefined;
  }

  return {
    set: {
      sql: set.sql,
      run(row: ValueKey & { value: Json }): void {
        set.run(row);
        kept.set(row.runId, row.name, row.value);
      },
    },
    ofRun: db.query<{ runId: string }, { name: string; value: Json }>(
      "SELECT name, value_json FROM run_values WHERE run_id = :runId",
    ),
    /** Several small reads in one, for a reply. */
    payloads: {
      sql: payloads.sql,
      one(key: PayloadsKey): Payloads {
        const rows = kept.of(key.runId);
        if (!rows) return payloads.one(key);
        return {
          input: key.takesInput ? parsed(rows.get("input")) : undefined,
          output: key.takesOutput ? parsed(rows.get("output")) : undefined,
          state: parsed(rows.get("state")) as JsonObject | undefined,
        };
      },
    },
    byName: { sql: byName.sql, prefetch: byName.prefetch, get, one: (key: ValueKey) => get(key)! },
  };
}
