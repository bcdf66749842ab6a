import * as z from "zod";
import { InProject, pageLimit, RangeQuery, WholeNumber } from "./fields.ts";

export const AttemptQuery = z.object({
  ...RangeQuery,
  failed: z.stringbool().describe("Leaves out those that were only cut off").optional(),
  prefix: z.string().optional(),
  q: z.string().max(200).describe("Words of a step's key or of its name").optional(),
  step: z.string().describe("A step's key, in place of a search").optional(),
  agent: z.string().describe("The step that this agent is at, in place of a search").optional(),
  ids: z.string().regex(/^\d{1,15}(,\d{1,15})*$/, "must be ids with commas between").optional(),
});

export const GroupQuery = z.object({
  q: z.string().max(200).optional(),
  limit: pageLimit(200, 1000),
});

export const EventQuery = z.object({ after: WholeNumber.optional(), limit: pageLimit(500, 1000) });

export const ChangeQuery = z.object({ ...InProject, run: z.string().optional() });

export const JournalQuery = z.object({
  ...RangeQuery,
  agent: z.string().optional(),
  q: z.string().max(200).optional(),
  kinds: z.string().optional(),
  preview_bytes: WholeNumber.min(1).describe("A larger payload is sent as {preview}")
    .optional(),
});

export const SignInBody = z.object({ code: z.string() });
