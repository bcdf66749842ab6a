import * as z from "zod";
import type { Json, JsonObject } from "../../core/base/json.ts";
import { MAX_DURATION_MS } from "../../core/base/limits.ts";
import { Usage } from "../../core/base/prices/usage.ts";
import { Name, optional, OptionalName } from "../../core/base/validation.ts";
import { PayloadObject } from "../fields.ts";
import type { StepError } from "../replies/runs.ts";
import { InProject, Payload, WaitMs, WholeNumber } from "./fields.ts";

const MAX_MESSAGE_CHARS = 16_384;

export const Completion = z.object({
  output: Payload,
  state: optional(PayloadObject),
  usage: optional(Usage),
});

export const Failure = z.object({
  error: z.object({
    class: z.enum(["retryable", "fatal", "invalid_input", "cancelled", "unservable"]),
    // It is copied into the journal, the results and the run's error.
    message: z.string().refine((text) => text.trim() !== "", "must not be blank")
      .transform((text) => text.slice(0, MAX_MESSAGE_CHARS)),
    details: Payload,
    retry_after_ms: optional(z.number().min(0).max(MAX_DURATION_MS).transform(Math.ceil)),
  }),
  usage: optional(Usage),
});

/** What one of the user's workers reports. */
export type HandlerResult = { output?: Json; state?: JsonObject } | { error: StepError };

export const MAX_BATCH = 100;

/** What a code workflow's function has asked for since its last report. */
export const FunctionResult = z.object({
  revision: z.int().min(0).meta({ description: "Of the last history entry that the worker has" }),
  // A bad one stops its run with the cause, so each is checked later.
  calls: z.array(z.looseObject({ step_key: Name })).max(MAX_BATCH),
  leave: optional(z.enum(["waiting", "stopping"])).meta({ description: "Ends the lease" }),
});
export type FunctionResult = z.infer<typeof FunctionResult>;

export const HistoryQuery = z.object({
  after: WholeNumber.default(0),
  wait_ms: WholeNumber.pipe(WaitMs).default(0),
});

/** Each is checked on its own, so that a bad one does not sink the others. */
export const SentResult = z.object({
  lease_id: z.string(),
  complete: z.unknown().optional(),
  fail: z.unknown().optional(),
  progress: z.unknown().optional(),
});

const Wanted = z.object({
  id: z.string(),
  version: optional(z.int()),
  code_version: optional(z.int()).meta({
    description: "The version that registration gave the worker's body. " +
      "Of other versions it is then offered only the steps that its code can serve",
  }),
});

export const ClaimBody = z.object({
  ...InProject,
  worker_id: Name,
  max: z.int().min(0).max(MAX_BATCH),
  wait_ms: WaitMs,
  run_id: OptionalName,
  definitions: optional(z.array(Wanted).max(1000)),
  start: optional(z.boolean()),
  known_results: optional(
    z.array(z.object({ run_id: z.string(), revision: z.int().min(0) })).max(1000),
  )
    .meta({
      description: "The last revision that the worker has of each run's results. " +
        "Leases then carry new_results in place of prior",
    }),
  results: optional(z.array(SentResult).max(MAX_BATCH)),
});
