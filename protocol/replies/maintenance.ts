import * as z from "zod";
import { Time } from "./fields.ts";

export const AuditEntry = z.object({
  audit_id: z.string(),
  timestamp: Time,
  principal: z.string(),
  subject: z.literal(""),
  action: z.enum([
    "list_runs",
    "get_run",
    "list_run_events",
    "get_step_cause",
    "cancel_run",
    "get_trace",
    "erase_subject",
    "answer_ask",
    "retry_run",
    "delete_run",
  ]),
  project: z.string(),
  resource: z.string().optional(),
  result: z.enum(["allowed", "refused"]),
});
export type AuditEntry = z.infer<typeof AuditEntry>;

export const Erasure = z.object({
  project: z.string(),
  traces: z.int(),
  spans: z.int(),
  scores: z.int(),
  logs: z.literal(0),
  metrics: z.literal(0),
  feedback: z.literal(0),
  datasets: z.array(z.string()),
  deleted: z.int(),
  runs_erased: z.int().optional(),
  runs_in_flight: z.int().optional(),
  note: z.string().optional(),
});
export type Erasure = z.infer<typeof Erasure>;
