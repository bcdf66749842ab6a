import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { Page, Status, Time } from "../fields.ts";

export const File = z.object({
  name: z.string(),
  size: z.int(),
  content_type: z.string(),
  source: z.enum(["display", "upload"]),
});
export type File = z.infer<typeof File>;

const Limits = z.object({
  max_count: z.int(),
  max_size_per_file: z.int(),
  max_total_size: z.int(),
});

export const Ask = z.object({
  run_id: z.string(),
  ask_id: z.string(),
  agent_id: z.string(),
  prompt: z.string(),
  created_at: Time,
  timeout_at: Time.optional(),
  timeout_next: z.string().optional(),
  choices: z.array(z.string()).optional(),
  /** A JSON Schema, which the answer's `value` must fit. */
  schema: z.custom<Json>().optional(),
  /** Set if only these people, or an admin, may answer. */
  who: z.array(z.string()).optional(),
  /** Set if it shows the run's changes: the `at` with which to read them. */
  diff_at: z.string().optional(),
  file_affordance: z.object({
    mode: z.enum(["slot", "bucket", "display_only"]),
    slots: z.array(z.object({ name: z.string(), mime: z.array(z.string()).optional() })).optional(),
    bucket: Limits.extend({ mime: z.array(z.string()) }).partial().optional(),
    display_files: z.array(z.object({ source_path: z.string(), display_name: z.string() }))
      .optional(),
  }).optional(),
  staged_files: z.array(File).optional(),
  upload_limits: Limits.optional(),
});
export type Ask = z.infer<typeof Ask>;

export const InboxAsk = Ask.extend({
  project: z.string(),
  workflow_id: z.string(),
  title: z.string().optional(),
});
export type InboxAsk = z.infer<typeof InboxAsk>;

export const AskPage = z.object({ asks: z.array(InboxAsk), total: z.int(), page: Page });
export type AskPage = z.infer<typeof AskPage>;

export const Answered = z.object({
  run_id: z.string(),
  ask_id: z.string(),
  status: z.literal("resumed"),
});
export type Answered = z.infer<typeof Answered>;

export const Told = z.object({ run_id: z.string(), agent_id: z.string(), message_id: z.int() });
export type Told = z.infer<typeof Told>;

export const Resolved = z.object({
  ask_id: z.string(),
  agent_id: z.string(),
  prompt: z.string().optional(),
  next_state: z.string().optional(),
  choice: z.string().optional(),
  response_text: z.string().optional(),
  value: z.custom<Json>().optional(),
  by: z.string().optional(),
  timed_out: z.boolean().optional(),
  staged_files: z.array(File).optional(),
  uploaded_files: z.array(File).optional(),
  entered_at: Time,
  resolved_at: Time,
});
export type Resolved = z.infer<typeof Resolved>;

/** The open asks of a run and of its children. `version` changes when they do, or the run ends. */
export const RunAsks = z.object({
  run_id: z.string(),
  run_status: Status,
  asks: z.array(InboxAsk),
  version: z.string(),
});
export type RunAsks = z.infer<typeof RunAsks>;
