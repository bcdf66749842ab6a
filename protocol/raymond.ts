import * as z from "zod";
import { Time } from "./v1.ts";

const { object, string, number, boolean, array } = z;

const File = object({
  name: string(),
  size: z.int(),
  content_type: string(),
  source: z.enum(["display", "upload"]),
});
const Limits = object({ max_count: z.int(), max_size_per_file: z.int(), max_total_size: z.int() });
const Status = z.enum(["running", "asking", "completed", "failed", "cancelled"]);

export const Ask = object({
  run_id: string(),
  ask_id: string(),
  agent_id: string(),
  prompt: string(),
  created_at: Time,
  timeout_at: Time.optional(),
  timeout_next: string().optional(),
  choices: array(string()).optional(),
  file_affordance: object({
    mode: z.enum(["slot", "bucket", "display_only"]),
    slots: array(object({ name: string(), mime: array(string()).optional() })).optional(),
    bucket: Limits.extend({ mime: array(string()) }).partial().optional(),
    display_files: array(object({ source_path: string(), display_name: string() })).optional(),
  }).optional(),
  staged_files: array(File).optional(),
  upload_limits: Limits.optional(),
});

export const RAYMOND_REPLIES = {
  Refusal: object({
    error: string(),
    constraint: string().optional(),
    field: string().optional(),
    choices: array(string()).optional(),
    reason: string().optional(),
    step_key: string().optional(),
  }),
  Workflow: object({
    id: string(),
    name: string(),
    description: string(),
    input: object({
      mode: z.enum(["optional", "required", "none"]),
      label: string(),
      description: string(),
    }),
    default_budget: number(),
    requires_human_input: boolean(),
    backend: string().optional(),
  }),
  WorkflowProblem: object({
    id: string(),
    path: string(),
    file: string(),
    line: z.int().optional(),
    kind: z.enum(["broken", "skipped"]),
    cause: string(),
    error: string(),
  }),
  Launched: object({ run_id: string(), status: Status, started_at: Time }),
  RunStatus: object({ run_id: string(), status: Status }),
  Retried: object({ run_id: string(), status: Status, changed_states: array(string()) }),
  StateRun: object({
    run_id: string(),
    workflow_id: string(),
    status: Status,
    current_state: string().optional(),
    agents: array(object({
      id: string(),
      current_state: string(),
      status: z.enum(["", "asking", "paused", "terminated"]),
      session_id: string().optional(),
    })),
    cost_usd: number(),
    started_at: Time,
    elapsed_seconds: number(),
    result: string().optional(),
    backend: string().optional(),
  }),
  Ask,
  Answered: object({ run_id: string(), ask_id: string(), status: z.literal("resumed") }),
  Resolved: object({
    ask_id: string(),
    agent_id: string(),
    prompt: string().optional(),
    next_state: string().optional(),
    choice: string().optional(),
    response_text: string().optional(),
    timed_out: boolean().optional(),
    staged_files: array(File).optional(),
    uploaded_files: array(File).optional(),
    entered_at: Time,
    resolved_at: Time,
  }),
  File,
};
