import * as z from "zod";
import { Body } from "../core/forms/step/language/body.ts";
import { RUN_STATUSES } from "../core/store/runs.ts";
import { Usage } from "../core/base/prices/usage.ts";

const { object, string, number, boolean, array, int } = z;

export const Time = z.iso.datetime();
export const Page = object({ has_more: boolean(), next_cursor: string().optional() });

const Data = z.unknown().optional();
const Members = z.record(string(), z.unknown());
const Correlation = z.record(string(), string());
const RunStatus = z.enum(RUN_STATUSES);
const Effect = z.enum(["at_least_once", "at_most_once"]);
const Stored = object({ id: string(), version: int(), assigned: boolean() });
const StepError = object({
  class: string(),
  message: string(),
  details: Data,
  retry_after_ms: int().optional(),
});
const Ack = object({
  run_status: RunStatus,
  next: z.enum(["claim", "idle"]),
  attempts_left: int().optional(),
});

const Error = object({
  error: string(),
  message: string(),
  field: string().optional(),
  reason: string().optional(),
  attempt: int().optional(),
  attempt_status: string().optional(),
  run_status: RunStatus.optional(),
});

export const Run = object({
  run_id: string(),
  form: z.enum(["state", "step"]),
  project: string(),
  definition_id: string(),
  definition_version: int(),
  status: RunStatus,
  cursor: object({ index: int(), construct: string(), step_key: string().optional() }),
  input: Data,
  output: Data,
  state: Members,
  error: string().optional(),
  correlation: Correlation,
  trace_id: string(),
  steps_used: int(),
  max_steps: int().optional(),
  cost_usd: number(),
  max_cost_usd: number().optional(),
  deadline_at: Time.optional(),
  idempotency_key: string().optional(),
  root_run_id: string(),
  parent_run_id: string().optional(),
  parent_step_key: string().optional(),
  depth: int(),
  created_at: Time,
  updated_at: Time,
  ended_at: Time.optional(),
});

export const Attempt = object({
  run_id: string(),
  step_key: string(),
  attempt: int(),
  kind: z.enum(["task", "agent", "wait"]),
  effect: Effect,
  status: z.enum([
    "pending",
    "leased",
    "started",
    "orphaned",
    "succeeded",
    "failed",
    "timed_out",
    "skipped",
  ]),
  input: Data,
  output: Data,
  error: StepError.optional(),
  usage: Usage.optional(),
  cost_usd: number().optional(),
  cost_is_estimated: boolean().optional(),
  priced_as: string().optional(),
  span_id: string(),
  lease_owner: string().optional(),
  lease_until: Time.optional(),
  started_at: Time.optional(),
  orphaned_at: Time.optional(),
  reclaim_until: Time.optional(),
  ended_at: Time.optional(),
  created_at: Time,
});

export const Timer = object({
  run_id: string(),
  step_key: string().optional(),
  kind: string(),
  due_at: Time,
});

export const Wait = object({
  run_id: string(),
  step_key: string(),
  event: string(),
  key: string(),
  expires_at: Time.optional(),
  prompt: string().optional(),
});

export const RunEvent = object({
  run_id: string(),
  seq: int(),
  kind: string(),
  payload: Members,
  at: Time,
});

const Lease = object({
  lease_id: string(),
  run_id: string(),
  project: string(),
  definition_id: string(),
  definition_version: int(),
  step_key: string(),
  kind: z.enum(["task", "agent"]),
  attempt: int(),
  effect: Effect,
  started: boolean().optional(),
  expires_at: Time,
  deadline_ms: int().optional(),
  idempotency_key: string(),
  input: Data,
  prior: Members.optional().meta({ description: "Left out only if the claim has known_results" }),
  new_results: array(object({ key: string(), revision: int(), value: Members })).optional(),
  state: Members,
  correlation: Correlation,
  trace_id: string(),
  span_id: string(),
  parent_span_id: string(),
});

export const V1_REPLIES = {
  Error,
  Health: object({
    status: z.literal("ok"),
    version: string(),
    spec_version: string(),
    uptime_seconds: int(),
  }),
  Stored,
  DefinitionBody: Body,
  Definition: object({
    project: string(),
    id: string(),
    version: int(),
    kind: z.literal("workflow"),
    body: Members,
    created_at: Time,
  }),
  Registered: object({
    worker_id: string(),
    registered: array(Stored),
    lease_ttl_ms: int(),
    heartbeat_ms: int(),
  }),
  Run,
  StartedRun: Run.extend({ already_started: z.literal(true).optional() }),
  RetriedRun: Run.extend({ changed_states: array(string()) }),
  Schedule: object({
    workflow: string(),
    cron: string(),
    timezone: string(),
    overlap: z.enum(["skip", "allow"]),
    catch_up: boolean(),
    next_at: Time.optional(),
    last_at: Time.optional(),
    last_run_id: string().optional(),
    last_tick: object({
      due_at: Time,
      outcome: z.enum(["started", "skipped", "failed", "missed"]),
      error: string().optional(),
      count: z.int(),
    }).optional(),
  }),
  RunPage: object({ runs: array(Run), page: Page }),
  RunDetail: object({
    run: Run,
    attempts: array(Attempt),
    timers: array(Timer),
    waits: array(Wait),
  }),
  RunEventPage: object({ events: array(RunEvent), has_more: boolean() }),
  StepCause: object({
    run_id: string(),
    step_key: string(),
    status: string(),
    attempts: int(),
    error: StepError.optional(),
    truncated: boolean(),
    chain: array(object({
      step_key: string(),
      status: string(),
      attempts: int(),
      template_path: string(),
      consumed_by: string(),
      depth: int(),
      silent_producer: boolean(),
      value_kind: string().optional(),
      value_empty: boolean().optional(),
    })),
  }),
  Receipt: object({ outcome: z.enum(["delivered", "parked", "duplicate"]), event_id: string() }),
  Claimed: object({
    leases: array(Lease),
    results: array(object({ status: int(), body: z.union([Ack, Error]) })).optional(),
  }),
  Renewal: object({ expires_at: Time, reclaimed: boolean() }),
  Ack,
};
