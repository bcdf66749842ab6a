import * as z from "zod";
import { MAX_DURATION_MS } from "../base/limits.ts";
import type { StepRules } from "./form.ts";

const DelayMs = z.int().min(0).max(MAX_DURATION_MS);

/** As workflows of both forms write it. */
export const RetryPolicy = z.strictObject({
  max_attempts: z.int().min(1).default(1),
  backoff: z.enum(["exponential", "fixed"]).default("exponential"),
  initial_ms: DelayMs.default(1000),
  max_ms: DelayMs.default(60_000),
}).refine(({ initial_ms, max_ms }) => max_ms >= initial_ms, {
  path: ["max_ms"],
  error: "must be at least initial_ms (it is 60000 unless you set it)",
});

export type RetryPolicy = z.infer<typeof RetryPolicy>;

export const Effect = z.enum(["at_least_once", "at_most_once"]);

export function rulesOfPolicy(policy: RetryPolicy): StepRules {
  const { max_attempts: maxAttempts, backoff, initial_ms: initialMs, max_ms: maxMs } = policy;
  const factorOf = (retry: number) => backoff === "fixed" ? 1 : 2 ** Math.min(retry - 1, 64);
  return { maxAttempts, backoffMs: (retry) => Math.min(initialMs * factorOf(retry), maxMs) };
}
