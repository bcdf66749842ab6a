import * as z from "zod";
import { Name, optional } from "../../core/base/validation.ts";
import { Status } from "../fields.ts";
import { InProject } from "./fields.ts";
import { Cursor } from "./runs.ts";

export const BULK_ACTIONS = ["cancel", "retry", "delete"] as const;
export type BulkAction = typeof BULK_ACTIONS[number];

/** Strict, and no filter may be blank: one that was ignored would widen what is acted on. */
export const BulkBody = z.strictObject({
  ...InProject,
  definition_id: optional(Name),
  status: optional(Status),
  before: optional(z.string().max(64)).describe(
    "Only runs that had ended by then, or started if they are live: a time, or a time ago such as 30d",
  ),
  dry_run: z.boolean("must be true or false. With true, nothing changes")
    .describe("Only say what would be done, and what would be refused"),
  cursor: optional(Cursor),
});
