import * as z from "zod";
import { Time } from "../fields.ts";
import { SpendGrouping } from "../requests/spend.ts";

export const Spend = z.object({
  by: SpendGrouping,
  /** The range as it was read, in whole quarters of an hour. An end that is open is left out. */
  since: Time.optional(),
  until: Time.optional(),
  timezone: z.string(),
  total_usd: z.number(),
  /** Days come in order, and the others highest first. What spent nothing has no row. */
  rows: z.array(z.object({
    /** The workflow, date, model or person. Unset for the spend that has none. */
    name: z.string().optional(),
    cost_usd: z.number(),
  })),
});
export type Spend = z.infer<typeof Spend>;
