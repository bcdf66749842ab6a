// Whether a failed attempt is tried again, and when.

import * as z from "zod";
import { MAX_DURATION_MS } from "../base/limits.ts";
import type { AttemptRef, StepError } from "../store/attempts.ts";
import { nextTryMs } from "./admission.ts";
import type { AttemptFailure } from "./attempts.ts";
import type { Tx } from "./engine.ts";
import type { StepRules } from "./form.ts";

/** An unservable step is retried less often after this many tries, since each adds a row. */
const MAX_QUICK_RETRIES = 100;
const SLOW_RETRY_LEASES = 20;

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

export const NO_RETRY: StepRules = { maxAttempts: 1, backoffMs: () => 0 };

export const OUTCOME_UNKNOWN = "It is at_most_once and had started, so its outcome is unknown. " +
  "Check whether it had its effect";

/** Set for a failure that must end the run, whatever its workflow would do with another. */
export function whyNoRetry({ config }: Tx, { kind }: RetryDecision, { message }: StepError) {
  if (kind === "outcome_unknown") return `${message}. ${OUTCOME_UNKNOWN}`;
  if (kind !== "lost_too_often") return undefined;
  return `max_step_repeats (${config.maxStepRepeats}) was reached on one input: ${message}`;
}

export type RetryDecision =
  /** With no `dueMs` it is queued at once. */
  | { kind: "retry"; dueMs?: number }
  | { kind: "final" | "outcome_unknown" | "lost_too_often" };

/** `attempt` has this failure counted already. */
export function decideRetry(
  tx: Tx,
  attempt: AttemptRef,
  { cause, error, work, limit = {} }: AttemptFailure,
  { maxAttempts, backoffMs, turn }: StepRules,
): RetryDecision {
  const { nowMs, config } = tx;
  if (attempt.mayHaveActed && work === "cut_off") return { kind: "outcome_unknown" };
  switch (cause) {
    case "fatal":
    case "over_budget":
      return { kind: "final" };
    case "unfinished":
    case "interrupted":
      return { kind: "retry" };
    case "retryable": {
      if (attempt.failures >= maxAttempts) return { kind: "final" };
      const delayMs = Math.max(backoffMs(attempt.failures), error.retry_after_ms ?? 0);
      return { kind: "retry", dueMs: nowMs + delayMs };
    }
    case "lost": {
      // An expired lease is not counted as a failure, so a step that crashes its workers stops here.
      const lapses = tx.store.attempts.lapsesOnSameInput.one(attempt).count + 1;
      const isTooOften = config.maxStepRepeats > 0 &&
        lapses >= Math.max(config.maxStepRepeats, maxAttempts);
      return { kind: isTooOften ? "lost_too_often" : "retry" };
    }
    case "unservable": {
      const leases = attempt.attempt < MAX_QUICK_RETRIES ? 1 : SLOW_RETRY_LEASES;
      return { kind: "retry", dueMs: nowMs + leases * config.leaseTtlMs };
    }
    case "usage_limit":
      if (turn?.limitWaits === undefined) return { kind: "final" };
      // If this turn did some work, the previous limit had lifted, so the backoff starts again.
      return {
        kind: "retry",
        dueMs: nextTryMs(limit, work === "cut_off" ? 0 : turn.limitWaits, nowMs),
      };
  }
}
