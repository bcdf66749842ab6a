import * as z from "zod";
import { AuditAction, Time } from "../fields.ts";

export const AuditEntry = z.object({
  audit_id: z.string(),
  timestamp: Time,
  principal: z.string(),
  by: z.string().optional(),
  subject: z.literal(""),
  action: AuditAction,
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
  deliveries_erased: z.int().optional(),
  note: z.string().optional(),
});
export type Erasure = z.infer<typeof Erasure>;
