import * as z from "zod";
import { Page, Time } from "../fields.ts";
import { Attempt, ForkLink, Run, Timer, UnreadMessage, Wait, WorkspaceSummary } from "./runs.ts";

export const RunActivity = z.object({
  activity: z.enum([
    "running",
    "queued",
    "no_worker",
    "retrying",
    "sleeping",
    "waiting",
    "asking",
    "paused",
    "cleaning_up",
    "ended",
  ]),
  sentence: z.string(),
  until: Time.optional(),
  step_key: z.string().optional(),
  /** The shared limit that holds it. `ahead` is counted up to 1,000. */
  limit: z.object({ name: z.string(), ahead: z.int() }).optional(),
  command: z.string().optional(),
  paused: z.object({ sentence: z.string(), command: z.string() }).optional(),
});
export type RunActivity = z.infer<typeof RunActivity>;

/** Over all the steps of a group or of a graph's node. `step_key` best explains the status. */
export const Totals = z.object({
  status: z.enum([
    "running",
    "retrying",
    "queued",
    "failed",
    "cancelled",
    "succeeded",
    "skipped",
    "asking",
    "waiting",
    "paused",
    "timed_out",
  ]),
  step_key: z.string().optional(),
  attempts: z.int(),
  steps: z.int(),
  unfinished: z.int(),
  failed: z.int(),
  cancelled: z.int(),
  cost_usd: z.number(),
});
export type Totals = z.infer<typeof Totals>;

export const Summary = Run.omit({ input: true, output: true, state: true }).extend({
  present: RunActivity,
});
export type Summary = z.infer<typeof Summary>;

/** How many runs have each status. */
const Counts = z.record(z.string(), z.int());
export type Counts = z.infer<typeof Counts>;

export const SummaryPage = z.object({
  runs: z.array(Summary),
  page: Page,
  counts: Counts,
});
export type SummaryPage = z.infer<typeof SummaryPage>;

/** The `runs` event of the stream of changes. `overflow` says that more changed than are listed. */
export const Changes = SummaryPage.omit({ page: true })
  .extend({ open_asks: z.int(), overflow: z.literal(true).optional() });
export type Changes = z.infer<typeof Changes>;

/** That stream's `output` event. `end` counts the characters that the attempt has printed. */
export const LiveOutput = z.object({
  attempt_id: z.int(),
  agent_id: z.string(),
  text: z.string(),
  end: z.int(),
});
export type LiveOutput = z.infer<typeof LiveOutput>;

export const OpenWait = Wait.extend({ created_at: Time });
export type OpenWait = z.infer<typeof OpenWait>;

export const AgentSummary = z.object({
  id: z.string(),
  status: z.string(),
  state: z.string(),
  step_key: z.string(),
  error: z.string().optional(),
  session_id: z.string().optional(),
});
export type AgentSummary = z.infer<typeof AgentSummary>;

/** What a step is called, which node of the graph stands for it, and whose it is. */
export const StepLabel = z.object({
  step_key: z.string(),
  step_name: z.string(),
  node_id: z.string(),
  agent_id: z.string().optional(),
});
export type StepLabel = z.infer<typeof StepLabel>;

export const Overview = z.object({
  run: Run.extend({
    present: RunActivity,
    has_versions: z.boolean(),
    /** Whether it has any, or the child that it stands at does. */
    has_conversations: z.boolean(),
  }),
  /** Of each of the run's own steps that the other fields name. */
  steps: z.array(StepLabel),
  timers: z.array(Timer),
  waits: z.array(OpenWait),
  child_waits: z.array(OpenWait.extend({ workflow_id: z.string() })),
  agents: z.array(AgentSummary).optional(),
  workspaces: z.array(WorkspaceSummary).optional(),
  unread_messages: z.array(UnreadMessage).optional(),
  children: z.array(Summary),
  past_sleeps: z.array(z.object({ step_key: z.string(), started_at: Time, ended_at: Time })),
  /** Where the run failed. Each but the last is the step whose child run holds the next. */
  failed_steps: z.array(StepLabel.extend({
    run_id: z.string(),
    definition_id: z.string(),
    form: Run.shape.form,
  })),
  /** Newest first. */
  forks: z.array(ForkLink),
  fork_notes: z.array(z.string()),
  /** Changes whenever the run's diff does. Unset if it has no workspace. */
  diff_version: z.string().optional(),
  last_seq: z.int(),
});
export type Overview = z.infer<typeof Overview>;
export type OverviewRun = Overview["run"];

export const GroupPage = z.object({
  groups: z.array(Totals.extend({ id: z.string(), started_at: Time, ended_at: Time.optional() })),
  total: z.int(),
});
export type GroupPage = z.infer<typeof GroupPage>;
/** An agent or a fan-out. */
export type Group = GroupPage["groups"][number];

export const ListedAttempt = Attempt.extend({
  ...StepLabel.shape,
  id: z.int(),
  called_workflow: z.string().optional(),
  opened_at: Time.optional(),
  leased_at: Time.optional(),
  first_seq: z.int(),
  last_seq: z.int().optional(),
});
export type ListedAttempt = z.infer<typeof ListedAttempt>;

export const AttemptPage = z.object({
  attempts: z.array(ListedAttempt),
  has_more: z.boolean(),
  total: z.int(),
});
export type AttemptPage = z.infer<typeof AttemptPage>;

/** How a retry can go on past a stopped step: to one of these states, or with its output. */
export const WaysOn = z.object({
  next_states: z.array(z.string()),
  other_states: z.array(z.string()),
  takes_output: z.boolean(),
});
export type WaysOn = z.infer<typeof WaysOn>;

export const AttemptDetail = ListedAttempt.extend({
  root_run_id: z.string(),
  ways_on: WaysOn.optional(),
  live_output: z.string().optional(),
  live_output_end: z.int().optional(),
  last_output: z.string().optional(),
  has_cause: z.boolean(),
  has_diff: z.boolean(),
  has_output_file: z.boolean(),
});
export type AttemptDetail = z.infer<typeof AttemptDetail>;

export const Drawing = z.object({
  entry: z.string().optional(),
  nodes: z.array(
    Totals.partial().extend({
      id: z.string(),
      name: z.string(),
      kind: z.string(),
      members: z.array(z.string()).optional(),
      /** Those that a prompt sets for itself. */
      backend: z.string().optional(),
      tools: z.array(z.string()).optional(),
    }),
  ),
  edges: z.array(
    z.object({
      from: z.string(),
      to: z.string(),
      label: z.string(),
      dashed: z.boolean(),
      taken: z.int().optional(),
    }),
  ),
});
export type Drawing = z.infer<typeof Drawing>;
