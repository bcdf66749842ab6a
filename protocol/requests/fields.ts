// The request fields that several routes share.

import * as z from "zod";
import { BoundedCache } from "../../core/base/bounded_cache.ts";
import type { Json } from "../../core/base/json.ts";
import { MAX_DURATION_MS } from "../../core/base/limits.ts";
import { editDistance } from "../../core/base/edit_distance.ts";
import { optional, OptionalName } from "../../core/base/validation.ts";
import { SentCorrelation } from "./traces.ts";

/** Users' own data, which passes through untouched. */
export const Payload = optional(z.custom<Json>());

export const InProject = { project: OptionalName };
export const ProjectQuery = z.object(InProject);

export const WholeNumber = z.coerce.number("must be a whole number").int("must be a whole number");

/** A page's size in a query. One out of range is clamped. */
export function pageLimit(byDefault: number, max: number) {
  return WholeNumber.default(byDefault).transform((limit) => Math.min(Math.max(limit, 1), max));
}

/** Written `name=a,b` or `name=a&name=b`. It is the only field that may be repeated. */
export const CommaList = z.string().transform((text) => text.split(",").filter(Boolean)).optional();

export const Correlation = SentCorrelation.omit({ project: true, run_id: true })
  .meta({ id: "Correlation" });

export const WaitMs = z.int().min(0).max(60_000);

const CEILINGS = {
  max_cost_usd: optional(z.number().positive()),
  max_steps: optional(z.int().min(1)),
  run_timeout_ms: optional(z.int().min(1).max(MAX_DURATION_MS)),
};

const MAX_FIELDS_COMPARED = 100;
/** What people write for a limit, without case or punctuation, besides typos of its name. */
const OTHER_NAMES = Object.entries({
  "max_cost_usd": /^(max|usd)?(cost|budget|spend)(limit)?(usd)?$/,
  "max_steps": /^steps?limit$/,
  "run_timeout_ms": /^(max)?(run)?timeout(ms|s|secs?|seconds)?$/,
  "max_cost_usd, max_steps or run_timeout_ms, at the top level": /^(limits|limits)$/,
});

/** Every start has much the same fields, and comparing them anew took longer than parsing it. */
const meanings = new BoundedCache<string | undefined>(1000);

/**
 * The limits that a start or a retry may give a run of any form. Extend it with the other fields.
 * Unknown ones are ignored, but not a misspelt limit, which would leave the run without one.
 */
export const LimitFields = z.looseObject(CEILINGS).superRefine((sent, context) => {
  for (const [field, value] of Object.entries(sent).slice(0, MAX_FIELDS_COMPARED)) {
    // `budget` is Raymond's name for `max_cost_usd`, which each route takes or refuses itself.
    if (value === null || field === "budget" || Object.hasOwn(CEILINGS, field)) continue;
    const start = field.slice(0, 64);
    const meant = meanings.get(start, () => limitMeantBy(start));
    if (!meant) continue;
    const message = `is an unknown field. Use ${meant}`;
    return context.addIssue({ code: "custom", path: [field], message });
  }
});

function limitMeantBy(field: string): string | undefined {
  const letters = field.toLowerCase().replace(/[^a-z]/g, "");
  return OTHER_NAMES.find(([, pattern]) => pattern.test(letters))?.[0] ??
    Object.keys(CEILINGS).find((name) => editDistance(letters, name.replaceAll("_", "")) <= 2);
}

export function limitsOf(sent: z.infer<typeof LimitFields>) {
  return {
    maxCostUsd: sent.max_cost_usd,
    maxSteps: sent.max_steps,
    timeoutMs: sent.run_timeout_ms,
  };
}

export const RangeQuery = {
  after: WholeNumber.optional(),
  before: WholeNumber.optional(),
  latest: z.stringbool().optional(),
  limit: pageLimit(200, 1000),
};
