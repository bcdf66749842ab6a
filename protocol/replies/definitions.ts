import * as z from "zod";
import { Members, Time } from "../fields.ts";

export const Stored = z.object({ id: z.string(), version: z.int(), assigned: z.boolean() });
export type Stored = z.infer<typeof Stored>;

export const Definition = z.object({
  project: z.string(),
  id: z.string(),
  version: z.int(),
  kind: z.literal("workflow"),
  body: Members,
  created_at: Time,
});
export type Definition = z.infer<typeof Definition>;

export const Registered = z.object({
  worker_id: z.string(),
  registered: z.array(Stored),
  lease_ttl_ms: z.int(),
  heartbeat_ms: z.int(),
});
export type Registered = z.infer<typeof Registered>;

export const Workflow = z.object({
  id: z.string(),
  name: z.string(),
  description: z.string(),
  input: z.object({
    mode: z.enum(["optional", "required", "none"]),
    label: z.string(),
    description: z.string(),
  }),
  default_budget: z.number(),
  requires_human_input: z.boolean(),
  backend: z.string().optional(),
});
export type Workflow = z.infer<typeof Workflow>;

export const WorkflowProblem = z.object({
  id: z.string(),
  path: z.string(),
  file: z.string(),
  line: z.int().optional(),
  kind: z.enum(["broken", "skipped"]),
  cause: z.string(),
  error: z.string(),
});
export type WorkflowProblem = z.infer<typeof WorkflowProblem>;

export const Schedule = z.object({
  workflow: z.string(),
  cron: z.string(),
  timezone: z.string(),
  overlap: z.enum(["skip", "allow"]),
  catch_up: z.boolean(),
  next_at: Time.optional(),
  last_at: Time.optional(),
  last_run_id: z.string().optional(),
  last_tick: z.object({
    due_at: Time,
    outcome: z.enum(["started", "skipped", "failed", "missed"]),
    error: z.string().optional(),
    count: z.int(),
  }).optional(),
});
export type Schedule = z.infer<typeof Schedule>;

/** Of every form. One that is registered by workers has its highest `version`. */
export const WorkflowList = z.object({
  workflows: z.array(
    Workflow.partial().extend({
      id: z.string(),
      form: z.enum(["state", "step", "code"]),
      version: z.int().optional(),
      input_schema: z.unknown().optional(),
    }),
  ),
  problems: z.array(WorkflowProblem),
});
export type WorkflowList = z.infer<typeof WorkflowList>;
