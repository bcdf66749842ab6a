import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { StoredUsage } from "../../core/base/prices/usage.ts";
import { Correlation, Data, Members, Page, Status, Time } from "../fields.ts";

export const Effect = z.enum(["at_least_once", "at_most_once"]);

export const StepError = z.object({
  class: z.string(),
  message: z.string(),
  details: Data,
  retry_after_ms: z.int().optional(),
});
export type StepError = z.infer<typeof StepError>;

/** One end of a fork: the other run, and the step at which the fork began. */
export const ForkLink = z.object({ run_id: z.string(), step_key: z.string() });

export const Run = z.object({
  run_id: z.string(),
  form: z.enum(["state", "step", "code"]),
  project: z.string(),
  definition_id: z.string(),
  definition_version: z.int(),
  title: z.string().optional(),
  status: Status,
  cursor: z.object({ index: z.int(), construct: z.string(), step_key: z.string().optional() }),
  input: Data,
  output: Data,
  state: Members,
  error: z.string().optional(),
  /** While it is `pending` or `running`, so is the run, which will then end as `ending` says. */
  cleanup: z.object({
    status: z.enum(["pending", "running", "succeeded", "failed", "stopped", "skipped"]),
    ending: Status.optional(),
    error: z.string().optional(),
  }).optional(),
  correlation: Correlation,
  trace_id: z.string(),
  steps_used: z.int(),
  max_steps: z.int().optional(),
  cost_usd: z.number(),
  max_cost_usd: z.number().optional(),
  deadline_at: Time.optional(),
  idempotency_key: z.string().optional(),
  root_run_id: z.string(),
  parent_run_id: z.string().optional(),
  parent_step_key: z.string().optional(),
  depth: z.int(),
  started_by: z.string().optional(),
  forked_from: ForkLink.optional(),
  created_at: Time,
  updated_at: Time,
  ended_at: Time.optional(),
});
export type Run = z.infer<typeof Run>;

export const StartedRun = Run.extend({ already_started: z.literal(true).optional() });
export type StartedRun = z.infer<typeof StartedRun>;

export const RetriedRun = Run.extend({ changed_states: z.array(z.string()) });
export type RetriedRun = z.infer<typeof RetriedRun>;

/** `notes` say what is not as it was at that step, and what can be done about it. */
export const ForkedRun = Run.extend({ notes: z.array(z.string()) });
export type ForkedRun = z.infer<typeof ForkedRun>;

export const Moved = z.object({
  run_id: z.string(),
  dry_run: z.boolean(),
  from_version: z.int(),
  to_version: z.int(),
  /** The states or nodes that were added, removed or edited. */
  changed: z.array(z.string()),
  warnings: z.array(z.string()),
});
export type Moved = z.infer<typeof Moved>;

export const Attempt = z.object({
  run_id: z.string(),
  step_key: z.string(),
  attempt: z.int(),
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
  usage: StoredUsage.optional(),
  cost_usd: z.number().optional(),
  cost_is_estimated: z.boolean().optional(),
  priced_as: z.string().optional(),
  span_id: z.string(),
  lease_owner: z.string().optional(),
  lease_until: Time.optional(),
  started_at: Time.optional(),
  orphaned_at: Time.optional(),
  reclaim_until: Time.optional(),
  ended_at: Time.optional(),
  created_at: Time,
});
export type Attempt = z.infer<typeof Attempt>;

export const Timer = z.object({
  run_id: z.string(),
  step_key: z.string().optional(),
  kind: z.string(),
  due_at: Time,
});
export type Timer = z.infer<typeof Timer>;

export const Wait = z.object({
  run_id: z.string(),
  step_key: z.string(),
  event: z.string(),
  key: z.string(),
  expires_at: Time.optional(),
  prompt: z.string().optional(),
  schema: z.custom<Json>().optional(),
  diff_at: z.string().optional(),
});
export type Wait = z.infer<typeof Wait>;

export const RunEvent = z.object({
  run_id: z.string(),
  seq: z.int(),
  kind: z.string(),
  payload: Members,
  at: Time,
});
export type RunEvent = z.infer<typeof RunEvent>;

export const RunPage = z.object({ runs: z.array(Run), page: Page });
export type RunPage = z.infer<typeof RunPage>;

/** A run's git worktree, or the branch with commits that one has left. */
export const WorkspaceSummary = z.object({
  agent_id: z.string(),
  branch: z.string(),
  base: z.string(),
  /** Unset once the worktree has been removed. */
  path: z.string().optional(),
  /** The `ray worker` that has the worktree and the branch, while the run goes on. */
  worker_id: z.string().optional(),
  kept_because: z.string().optional(),
  kept_until: Time.optional(),
});
export type WorkspaceSummary = z.infer<typeof WorkspaceSummary>;

/** What a person told an agent that ended with no further turn. */
export const UnreadMessage = z.object({
  agent_id: z.string(),
  message_id: z.int(),
  text: z.string(),
});
export type UnreadMessage = z.infer<typeof UnreadMessage>;

export const RunDetail = z.object({
  run: Run,
  attempts: z.array(Attempt),
  timers: z.array(Timer),
  waits: z.array(Wait),
  workspaces: z.array(WorkspaceSummary).optional(),
  unread_messages: z.array(UnreadMessage).optional(),
});
export type RunDetail = z.infer<typeof RunDetail>;

export const RunEventPage = z.object({ events: z.array(RunEvent), has_more: z.boolean() });
export type RunEventPage = z.infer<typeof RunEventPage>;

export const StepCause = z.object({
  run_id: z.string(),
  step_key: z.string(),
  status: z.string(),
  attempts: z.int(),
  error: StepError.optional(),
  truncated: z.boolean(),
  chain: z.array(z.object({
    step_key: z.string(),
    status: z.string(),
    attempts: z.int(),
    template_path: z.string(),
    consumed_by: z.string(),
    depth: z.int(),
    silent_producer: z.boolean(),
    value_kind: z.string().optional(),
    value_empty: z.boolean().optional(),
  })),
});
export type StepCause = z.infer<typeof StepCause>;

export const Receipt = z.object({
  outcome: z.enum(["delivered", "parked", "duplicate"]),
  event_id: z.string(),
});
export type Receipt = z.infer<typeof Receipt>;
