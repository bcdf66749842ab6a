import * as z from "zod";
import { Time } from "../fields.ts";

/** One thing that can run out. `used` and `queued` are of all projects together. */
export const LimitUse = z.object({
  kind: z.enum(["runs", "steps", "rate", "usd"]),
  /** The value of the limit's `per`, if it has one. */
  per_value: z.string().optional(),
  used: z.number(),
  max: z.number(),
  queued: z.int(),
});
export type LimitUse = z.infer<typeof LimitUse>;

/** A `[limit.NAME]` table of the config, with its use now. */
export const Limit = z.object({
  name: z.string(),
  runs: z.int().optional(),
  steps: z.int().optional(),
  rate: z.string().optional(),
  usd: z.number().optional(),
  period: z.enum(["day", "week", "month"]).optional(),
  timezone: z.string().optional(),
  /** When the next period begins. */
  resets_at: Time.optional(),
  workflows: z.array(z.string()),
  fair_by: z.string().optional(),
  per: z.string().optional(),
  /** With `per`, the project's 20 busiest values of each kind. */
  uses: z.array(LimitUse),
  queued: z.int(),
  /** The project's first 20 runs or steps that wait for it. */
  queue: z.array(z.object({
    run_id: z.string(),
    definition_id: z.string(),
    title: z.string().optional(),
    /** Unset where the whole run waits. */
    step_key: z.string().optional(),
  })),
});
export type Limit = z.infer<typeof Limit>;
