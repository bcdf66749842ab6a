import * as z from "zod";
import { Status } from "../fields.ts";

export const Error = z.object({
  error: z.string(),
  message: z.string(),
  field: z.string().optional(),
  reason: z.string().optional(),
  attempt: z.int().optional(),
  attempt_status: z.string().optional(),
  run_status: Status.optional(),
});

export const Refusal = z.object({
  error: z.string(),
  constraint: z.string().optional(),
  field: z.string().optional(),
  choices: z.array(z.string()).optional(),
  reason: z.string().optional(),
  step_key: z.string().optional(),
});
export type Refusal = z.infer<typeof Refusal>;
