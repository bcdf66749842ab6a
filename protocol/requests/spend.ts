import * as z from "zod";
import { isTimeZone } from "../../core/base/calendar.ts";
import { CommaList, InProject } from "./fields.ts";

export const SpendGrouping = z.enum(["workflow", "day", "model", "person"]);
export type SpendGrouping = z.infer<typeof SpendGrouping>;

const RangeEnd = z.string().max(64).optional();

export const SpendQuery = z.object({
  ...InProject,
  by: SpendGrouping.default("workflow"),
  since: RangeEnd.describe("Such as 7d, 12h, 2027-01-31 or an RFC 3339 time. By default, ever"),
  until: RangeEnd.describe("Written as since is. A date is included"),
  timezone: z.string().max(64).refine(isTimeZone, "must be a time zone, such as Europe/Paris")
    .default("UTC").describe("Where the days begin"),
  workflows: CommaList.describe("Only these, by day or by workflow. * stands for any text"),
});
