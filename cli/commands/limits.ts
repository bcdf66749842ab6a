import { describeScope, describeUse, NO_LIMITS } from "../../protocol/limit_text.ts";
import type { Limit } from "../../protocol/replies/limits.ts";
import { table } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";
import { remoteCommand } from "./runs/connect.ts";

export const limitsCommand = remoteCommand({
  usage: "limits",
  summary: "show the use and the queue of each limit that a daemon's runs share",
  flags: {},
  async run(remote) {
    const query = { project: remote.project };
    const limits = await remote.call<Limit[]>("GET", "/limits", { query });
    report(limits, () => limits.length > 0 ? listing(limits) : `No limits. ${NO_LIMITS}`);
  },
});

function listing(limits: Limit[]): string {
  const uses = limits.flatMap((limit) => {
    const { name, uses, resets_at: resetsAt = "" } = limit;
    if (uses.length === 0) return [[name, "none", "0", "", describeScope(limit)]];
    return uses.map((use, index) => [
      use.per_value === undefined ? name : `${name} ${JSON.stringify(use.per_value)}`,
      describeUse(limit, use),
      String(use.queued),
      use.kind === "usd" ? resetsAt : "",
      index === 0 ? describeScope(limit) : "",
    ]);
  });
  const queues = limits.filter(({ queue }) => queue.length > 0).map(({ name, queue, queued }) => {
    const rows = queue.map((
      one,
    ) => [one.run_id, one.definition_id, one.step_key ?? "", one.title ?? ""]);
    const more = queued > queue.length ? `\nand ${queued - queue.length} more` : "";
    return `Queued for ${name}:\n${table(rows)}${more}`;
  });
  return [table([["LIMIT", "USE", "QUEUED", "RESETS", "SCOPE"], ...uses]), ...queues].join("\n\n");
}
