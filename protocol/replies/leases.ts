import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { Correlation, Data, Members, Status, Time } from "../fields.ts";
import { Error } from "./errors.ts";
import { Effect, type StepError } from "./runs.ts";

/** What has become of one call of a code workflow's function. A later entry replaces an earlier. */
export const HistoryEntry = z.object({
  key: z.string(),
  revision: z.int(),
  value: z.object({
    kind: z.enum(["step", "sleep", "wait", "ask", "call", "cancel"]),
    status: z.enum(["waiting", "ready", "started", "succeeded", "failed", "timed_out"]),
    attempt: z.int().optional(),
    effect: Effect.optional(),
    before_throw: z.boolean().optional().meta({
      description: "The function threw an error of its own right after it, so it may be an undo",
    }),
    output: z.custom<Json>().optional(),
    error: z.custom<StepError>().optional(),
  }),
});
export type HistoryEntry = z.infer<typeof HistoryEntry>;

export const HistoryPage = z.object({ history: z.array(HistoryEntry) });
export type HistoryPage = z.infer<typeof HistoryPage>;

export const Lease = z.object({
  lease_id: z.string(),
  run_id: z.string(),
  project: z.string(),
  definition_id: z.string(),
  definition_version: z.int(),
  step_key: z.string(),
  kind: z.enum(["task", "agent", "function"]),
  attempt: z.int(),
  effect: Effect,
  started: z.boolean().optional(),
  expires_at: Time,
  deadline_ms: z.int().optional(),
  idempotency_key: z.string(),
  input: Data,
  prior: Members.optional().meta({
    description: "Left out for a function, or if the claim has known_results",
  }),
  new_results: z.array(z.object({ key: z.string(), revision: z.int(), value: Members })).optional(),
  state: Members,
  correlation: Correlation,
  trace_id: z.string(),
  span_id: z.string(),
  parent_span_id: z.string(),
  history: z.array(HistoryEntry).optional().meta({
    description: "A function's, unless it is long",
  }),
  revision: z.int().optional().meta({ description: "Of the last entry of a function's history" }),
  generation: z.int().optional().meta({ description: "Changes when a retry rewrites the history" }),
  must_ask: z.boolean().optional().meta({ description: "Whether each step must ask first" }),
});
export type Lease = z.infer<typeof Lease>;

export const Ack = z.object({
  run_status: Status,
  next: z.enum(["claim", "idle"]),
  attempts_left: z.int().optional(),
  history: z.array(HistoryEntry).optional(),
});
export type Ack = z.infer<typeof Ack>;

export const Claimed = z.object({
  leases: z.array(Lease),
  results: z.array(z.object({ status: z.int(), body: z.union([Ack, Error]) })).optional(),
});
export type Claimed = z.infer<typeof Claimed>;

export const Renewal = z.object({ expires_at: Time, reclaimed: z.boolean() });
export type Renewal = z.infer<typeof Renewal>;
