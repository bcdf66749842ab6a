import * as z from "zod";
import { Page, Text, Time } from "../fields.ts";
import { Run } from "./runs.ts";

/** `status` is the one that it had before. */
const Chosen = Run.pick({ run_id: true, definition_id: true, title: true, status: true });

/** What came of one page of the runs that a filter chose. */
export const BulkPage = z.object({
  dry_run: z.boolean(),
  /** Send it again after a dry run, to leave out the runs that have come to match since. */
  before: Time,
  done: z.array(Chosen),
  /** A `hint` says what can be done with that run by itself. */
  refused: z.array(Chosen.extend({ message: z.string(), hint: Text, reason: Text })),
  /** Names any files that a deletion had to leave. */
  note: z.string().optional(),
  page: Page,
});
export type BulkPage = z.infer<typeof BulkPage>;
