import * as z from "zod";
import { optional } from "../../core/base/validation.ts";
import { MAX_DURATION_MS } from "../../core/base/limits.ts";
import type { Ceilings } from "../../core/store/runs.ts";

/** The ceilings that a start or a retry may give a run of any form. */
export const CeilingFields = z.object({
  max_cost_usd: optional(z.number().positive()),
  max_steps: optional(z.int().min(1)),
  run_timeout_ms: optional(z.int().min(1).max(MAX_DURATION_MS)),
});

export function ceilingsOf(sent: z.infer<typeof CeilingFields>): Ceilings {
  return {
    maxCostUsd: sent.max_cost_usd,
    maxSteps: sent.max_steps,
    timeoutMs: sent.run_timeout_ms,
  };
}
