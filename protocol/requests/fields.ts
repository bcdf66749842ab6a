// The request fields that several routes share.

import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { MAX_DURATION_MS } from "../../core/base/limits.ts";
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

/** The ceilings that a start or a retry may give a run of any form. */
export const CeilingFields = z.object({
  max_cost_usd: optional(z.number().positive()),
  max_steps: optional(z.int().min(1)),
  run_timeout_ms: optional(z.int().min(1).max(MAX_DURATION_MS)),
});

export function ceilingsOf(sent: z.infer<typeof CeilingFields>) {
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
