import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { nextDueMs } from "../../core/services/schedule.ts";
import { oneOf, Switch, Text } from "../values.ts";

function isValidCron(cron: string, timezone: string): boolean {
  try {
    // The library would accept a date, as a schedule that fires once.
    return !cron.includes(":") && nextDueMs({ cron, timezone }, 0) !== undefined;
  } catch {
    return false;
  }
}

export const Schedules = z.array(
  z.strictObject({
    workflow: z.string("must be the id of a workflow, in quotes").min(1, "must not be empty"),
    cron: z.string('must be a cron line, such as "0 9 * * 1-5"')
      .refine(
        (cron) => isValidCron(cron, "UTC"),
        'must be a cron line that comes due, such as "0 9 * * 1-5": minute, hour, day, month, weekday',
      ),
    timezone: Text.refine(
      (zone) => isValidCron("0 9 * * *", zone),
      'must be a time zone, such as "Europe/Paris" or "UTC"',
    ).optional(),
    project: Text.optional(),
    input: z.custom<Json>().transform((value): Json => JSON.parse(JSON.stringify(value)))
      .optional(),
    overlap: oneOf(["skip", "allow"]).optional(),
    catch_up: Switch.optional(),
  }),
  "must be written as [[schedule]] tables",
);
