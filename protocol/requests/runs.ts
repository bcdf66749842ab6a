import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { MAX_CAUSE_DEPTH } from "../../core/base/limits.ts";
import { SHORT_ID_CHARS } from "../../core/base/short_id.ts";
import { MAX_TITLE_CHARS } from "../../core/base/title.ts";
import { badField, Name, optional, OptionalName, Version } from "../../core/base/validation.ts";
import { Status } from "../fields.ts";
import { Correlation, InProject, LimitFields, pageLimit, Payload, WaitMs } from "./fields.ts";

const MAX_STARTS = 100;

const Worktree = optional(z.literal(true, "can only be true. Leave it out to follow the manifest"))
  .describe("Gives a state workflow a git worktree, though its manifest names no workspace");

const Title = optional(z.string()).describe(
  `Names the run, in place of the title it would have. Cut to one line of ${MAX_TITLE_CHARS} characters`,
);

export const StartBody = LimitFields.extend({
  ...InProject,
  definition_id: Name,
  version: optional(Version),
  input: Payload,
  title: Title,
  correlation: optional(Correlation),
  idempotency_key: OptionalName,
  model: OptionalName.describe("For the prompts of a state workflow"),
  worktree: Worktree,
  budget: z.unknown().refine(
    (value) => value === null,
    "is not a field of a start. Use max_cost_usd",
  ).optional().meta({ type: "null", description: "Refused. Use max_cost_usd" }),
});

export const HeldStartBody = StartBody.extend({ wait_ms: optional(WaitMs) });

export const StartBatchBody = z.object({
  runs: z.array(z.unknown()).max(MAX_STARTS),
  wait_ms: optional(WaitMs),
});

export const Cursor = z.string().regex(/^\d{1,15}\.[\w-]+$/, "is not one that a page gave")
  .transform(
    (text) => {
      const [updatedMs, id = ""] = text.split(".");
      return { updatedMs: Number(updatedMs), id };
    },
  );

export const RunQuery = z.object({
  ...InProject,
  status: Status.optional(),
  definition_id: z.string().optional(),
  q: z.string().max(200).describe(
    "Words that a run's title, ids, workflow, input or error must hold",
  )
    .optional(),
  short_id: z.string().length(
    SHORT_ID_CHARS,
    `must be the last ${SHORT_ID_CHARS} characters of an id`,
  )
    .optional(),
  limit: pageLimit(50, 500),
  cursor: Cursor.optional(),
});

export const CauseQuery = z.object({
  step: Name,
  max_depth: pageLimit(MAX_CAUSE_DEPTH, MAX_CAUSE_DEPTH),
});

export const LaunchBody = LimitFields.extend({
  workflow_id: Name,
  title: Title,
  input: optional(z.string()),
  /** Raymond's name for `max_cost_usd`. */
  budget: optional(z.number()),
  model: optional(z.string()),
  working_directory: optional(z.string()),
  worktree: Worktree,
  environment: optional(
    z.record(z.string().regex(/^\w+$/, "is no name for a variable"), z.string()),
  ),
  correlation: optional(Correlation),
});

export const ForkBody = LimitFields.extend({
  at: z.string().min(1).describe("A step's key, or a step's name for its last visit"),
  input: Payload.describe("Given to that step in place of its own"),
  title: Title,
  fresh: optional(z.boolean()).describe("Whether that step begins a new conversation"),
  force: optional(z.boolean()).describe("Whether at_most_once steps may run again"),
  idempotency_key: OptionalName,
});

export const RetryBody = LimitFields.extend({
  force: optional(z.boolean()),
  fresh: optional(z.boolean()),
  goto: optional(Name).describe("The state that the stopped agent goes to, in place of its own"),
  input: optional(z.string()).describe("For the state that goto names"),
  output: z.custom<Json>().optional().describe("Records the stopped step as done, with this"),
  step: optional(Name).describe(
    "The stopped step that goto or output is for, if there are several",
  ),
  /** Raymond's name for `max_cost_usd`. */
  budget: optional(z.number().positive()),
});

export const CancelBody = z.object({
  force: optional(z.boolean()).describe("Also stop the run's clean-up, or skip it"),
});

export const MoveBody = z.strictObject({
  version: optional(Version).describe("Of a step workflow. By default the highest"),
  dry_run: optional(z.boolean()).describe("Only say what the move would do, or why it is refused"),
});

export function bypassOf(
  { goto, input, output, step }: Pick<
    z.infer<typeof RetryBody>,
    "goto" | "input" | "output" | "step"
  >,
) {
  if (goto !== undefined) {
    if (output !== undefined) throw badField(["output"], "cannot be given together with goto");
    return { kind: "goto", state: goto, input, stepKey: step } as const;
  }
  if (input !== undefined) throw badField(["input"], "is for the state that goto names");
  if (output !== undefined) return { kind: "output", output, stepKey: step } as const;
  if (step !== undefined) throw badField(["step"], "needs goto or output");
}
