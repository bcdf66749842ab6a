// The daemon's replies: the fields that the page reads.

import type { AttemptStatus, RunStatus } from "../../sdk/mod.ts";

export type Scope = "read" | "execute" | "admin";
export type { RunStatus };
type Activity =
  | "running"
  | "queued"
  | "no_worker"
  | "retrying"
  | "sleeping"
  | "waiting"
  | "asking"
  | "paused"
  | "ended";
export type Counts = Record<RunStatus, number>;
export type Page = { has_more: boolean; next_cursor?: string };

export interface Session {
  version: string;
  scopes: string[];
  projects: string[];
}

export interface RunSummary {
  run_id: string;
  form: "state" | "step";
  project: string;
  definition_id: string;
  definition_version: number;
  status: RunStatus;
  error?: string;
  trace_id: string;
  steps_used: number;
  max_steps?: number;
  cost_usd: number;
  max_cost_usd?: number;
  deadline_at?: string;
  parent_run_id?: string;
  parent_step_key?: string;
  created_at: string;
  updated_at: string;
  ended_at?: string;
  present: {
    activity: Activity;
    sentence: string;
    until?: string;
    step_key?: string;
    command?: string;
    paused?: { sentence: string; command: string };
  };
}

export interface Run extends RunSummary {
  input?: unknown;
  output?: unknown;
  cursor: { index: number };
  state: object;
  correlation: object;
}

export type RunPage = { runs: RunSummary[]; page: Page; counts: Counts };
export type Changes = { runs: RunSummary[]; counts: Counts; open_asks: number; overflow?: true };
export type Output = { attempt_id: number; text: string; end: number };
type Timer = { step_key?: string; kind: string; due_at: string };

export interface Wait {
  run_id: string;
  /** Only a child run's wait has one. */
  workflow_id?: string;
  step_key: string;
  event: string;
  key: string;
  created_at: string;
  expires_at?: string;
  /** Only an ask has one. Its id is then `event`. */
  prompt?: string;
}

export interface Overview {
  run: Run;
  timers: Timer[];
  waits: Wait[];
  child_waits: Wait[];
  agents?: { id: string; status: string; state: string; step_key: string; error?: string }[];
  children: RunSummary[];
  past_sleeps: { step_key: string; started_at: string; ended_at: string }[];
  /** What it failed of. Each but the last stands for the child run that holds the next. */
  failed_steps: { run_id: string; definition_id: string; form: Run["form"]; step_key: string }[];
  last_seq: number;
}

export interface Usage {
  model?: string;
  input_tokens?: number;
  output_tokens?: number;
  total_tokens?: number;
  input_details?: { cache_read?: number };
}

export interface Attempt {
  id: number;
  step_key: string;
  attempt: number;
  kind: "task" | "agent" | "wait";
  status: AttemptStatus;
  error?: { class: string; message: string; details?: unknown };
  usage?: Usage;
  cost_usd?: number;
  cost_is_estimated?: boolean;
  priced_as?: string;
  lease_owner?: string;
  called_workflow?: string;
  created_at: string;
  opened_at?: string;
  leased_at?: string;
  started_at?: string;
  ended_at?: string;
  first_seq: number;
  last_seq?: number;
}

export interface AttemptDetail extends Attempt {
  input?: unknown;
  output?: unknown;
  live_output?: string;
  live_output_end?: number;
  last_output?: string;
  has_output_file: boolean;
}

export type AttemptPage = { attempts: Attempt[]; has_more: boolean; total: number };

export interface Cause {
  truncated: boolean;
  chain: {
    step_key: string;
    template_path: string;
    consumed_by: string;
    value_kind?: string;
    value_empty?: boolean;
    status: AttemptStatus;
  }[];
}

export type RunEvent = { seq: number; kind: string; at: string; payload: Record<string, unknown> };
export type EventPage = { events: RunEvent[]; has_more: boolean };

/** Over all the steps of a group or of a graph's node. */
export interface Totals {
  status: Exclude<Activity, "ended"> | RunStatus | "skipped";
  /** The step that best explains the status. */
  step_key?: string;
  attempts: number;
  steps: number;
  unfinished: number;
  failed: number;
  cancelled: number;
  cost_usd: number;
}

/** An agent or a fan-out. */
export type Group = Totals & { id: string; started_at: string; ended_at?: string };
export type GroupPage = { groups: Group[]; total: number };
export type GraphNode = { id: string; name: string; kind: string } & Partial<Totals>;

export type GraphEdge = {
  from: string;
  to: string;
  label: string;
  dashed: boolean;
  taken?: number;
};
export type Graph = { nodes: GraphNode[]; edges: GraphEdge[] };
export type AskFile = { name: string; size: number; content_type: string };

export interface Ask {
  run_id: string;
  ask_id: string;
  agent_id: string;
  workflow_id: string;
  prompt: string;
  created_at: string;
  timeout_at?: string;
  timeout_next?: string;
  choices?: string[];
  staged_files?: AskFile[];
  file_affordance?: {
    mode: "slot" | "bucket" | "display_only";
    slots?: { name: string; mime?: string[] }[];
    bucket?: { mime?: string[] };
  };
  upload_limits?: { max_count: number; max_size_per_file: number; max_total_size: number };
}

export type AskPage = { asks: Ask[]; total: number; page: Page };

export interface Resolved {
  ask_id: string;
  prompt?: string;
  response_text?: string;
  timed_out?: boolean;
  staged_files?: AskFile[];
  uploaded_files?: AskFile[];
  resolved_at: string;
}

export interface StateWorkflow {
  id: string;
  name: string;
  description: string;
  input: { mode: "optional" | "required" | "none"; label: string; description: string };
  default_budget: number;
  backend?: string;
}

export interface WorkflowProblem {
  id: string;
  kind: "broken" | "skipped";
  path: string;
  file: string;
  line?: number;
  cause: string;
}

export interface Definition {
  id: string;
  version: number;
  body: {
    steps: { id: string }[];
    limits?: { max_cost_usd?: number };
    input_schema?: { required?: string[]; properties?: Record<string, { type?: unknown }> };
  };
}

export interface Schedule {
  workflow: string;
  cron: string;
  timezone: string;
  next_at?: string;
  last_at?: string;
  last_run_id?: string;
  last_tick?: {
    due_at: string;
    outcome: "started" | "skipped" | "failed" | "missed";
    error?: string;
    count: number;
  };
}
