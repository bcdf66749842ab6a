import type { Spend } from "../../../protocol/replies/spend.ts";
import { SpendGrouping } from "../../../protocol/requests/spend.ts";
import { textFlag } from "../../flags.ts";
import { dollars, table } from "../../terminal/output.ts";
import { report } from "../../terminal/report.ts";
import { oneOf } from "../../values.ts";
import { remoteCommand } from "./connect.ts";

export const costCommand = remoteCommand({
  usage: "cost",
  summary: "add up what runs have cost, deleted ones too",
  flags: {
    by: textFlag("WHAT", "workflow (default), day, model or person", oneOf(SpendGrouping.options)),
    since: textFlag("WHEN", "such as 7d, 12h or 2027-01-31 (default: ever)"),
    until: textFlag("WHEN", "written as --since is; a date is included"),
    workflow: textFlag("IDS", "only these, by day or workflow, such as triage,review-*"),
    timezone: textFlag("ZONE", "where the days begin (default: this machine's)"),
  },
  async run(remote, _, { by, since, until, workflow, timezone = Temporal.Now.timeZoneId() }) {
    const query = { project: remote.project, by, since, until, timezone, workflows: workflow };
    const spend = await remote.call<Spend>("GET", "/spend", { query });
    report(spend, () => listing(spend));
  },
});

function listing({ by, rows, total_usd: totalUsd, timezone }: Spend): string {
  if (rows.length === 0) return "Nothing was spent.";
  // The total is the widest, and the others line up under it.
  const figure = (text: string) => text.padStart(dollars(totalUsd).length);
  return table([
    [by === "day" ? `DAY (${timezone})` : by.toUpperCase(), figure("COST")],
    ...rows.map(({ name = "(unknown)", cost_usd }) => [name, figure(dollars(cost_usd))]),
    ["Total", dollars(totalUsd)],
  ]);
}
