import * as z from "zod";
import { Error } from "./errors.ts";
import { Correlation, Data, Members, Status, Time } from "../fields.ts";
import { Effect } from "./runs.ts";

export const Lease = z.object({
  lease_id: z.string(),
  run_id: z.string(),
  project: z.string(),
  definition_id: z.string(),
  definition_version: z.int(),
  step_key: z.string(),
  kind: z.enum(["task", "agent"]),
  attempt: z.int(),
  effect: Effect,
  started: z.boolean().optional(),
  expires_at: Time,
  deadline_ms: z.int().optional(),
  idempotency_key: z.string(),
  input: Data,
  prior: Members.optional().meta({ description: "Left out only if the claim has known_results" }),
  new_results: z.array(z.object({ key: z.string(), revision: z.int(), value: Members })).optional(),
  state: Members,
  correlation: Correlation,
  trace_id: z.string(),
  span_id: z.string(),
  parent_span_id: z.string(),
});
export type Lease = z.infer<typeof Lease>;

export const Ack = z.object({
  run_status: Status,
  next: z.enum(["claim", "idle"]),
  attempts_left: z.int().optional(),
});
export type Ack = z.infer<typeof Ack>;

export const Claimed = z.object({
  leases: z.array(Lease),
  results: z.array(z.object({ status: z.int(), body: z.union([Ack, Error]) })).optional(),
});
export type Claimed = z.infer<typeof Claimed>;

export const Renewal = z.object({ expires_at: Time, reclaimed: z.boolean() });
export type Renewal = z.infer<typeof Renewal>;
