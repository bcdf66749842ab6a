import * as z from "zod";
import { Time } from "../fields.ts";

export const StateStatus = z.enum(["running", "asking", "completed", "failed", "cancelled"]);
export type StateStatus = z.infer<typeof StateStatus>;

export const Launched = z.object({ run_id: z.string(), status: StateStatus, started_at: Time });
export type Launched = z.infer<typeof Launched>;

export const RunStatus = z.object({ run_id: z.string(), status: StateStatus });
export type RunStatus = z.infer<typeof RunStatus>;

export const Retried = z.object({
  run_id: z.string(),
  status: StateStatus,
  changed_states: z.array(z.string()),
});
export type Retried = z.infer<typeof Retried>;

export const StateRun = z.object({
  run_id: z.string(),
  workflow_id: z.string(),
  title: z.string().optional(),
  status: StateStatus,
  current_state: z.string().optional(),
  agents: z.array(z.object({
    id: z.string(),
    current_state: z.string(),
    status: z.enum(["", "asking", "paused", "terminated"]),
    session_id: z.string().optional(),
  })),
  cost_usd: z.number(),
  started_at: Time,
  elapsed_seconds: z.number(),
  result: z.string().optional(),
  backend: z.string().optional(),
});
export type StateRun = z.infer<typeof StateRun>;
