import * as z from "zod";
import { AUDIT_ACTIONS } from "../core/store/traces/audit.ts";

/** What these routes answer, for OpenAPI. */
export const RECORDS_REPLIES = {
  AuditEntry: z.object({
    audit_id: z.string(),
    timestamp: z.iso.datetime(),
    principal: z.string(),
    subject: z.literal(""),
    action: z.enum(AUDIT_ACTIONS),
    project: z.string(),
    resource: z.string().optional(),
    result: z.enum(["allowed", "refused"]),
  }),
  Erasure: z.object({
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
  }),
};
