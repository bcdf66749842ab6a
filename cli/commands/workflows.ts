import type { WorkflowList } from "../../protocol/replies/definitions.ts";
import { table } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";
import { remoteCommand } from "./runs/connect.ts";

export const workflowsCommand = remoteCommand({
  usage: "workflows",
  summary: "list a daemon's workflows of every form, and what is wrong with the broken ones",
  flags: {},
  async run(remote) {
    const query = { project: remote.project };
    const list = await remote.call<WorkflowList>("GET", "/workflows", { query });
    report(list, () => listing(list));
  },
});

function listing({ workflows, problems }: WorkflowList): string {
  const rows = workflows.map(({ id, form, version, description = "" }) => [
    id,
    version === undefined ? form : `${form} v${version}`,
    description.trim().split("\n")[0] ?? "",
  ]);
  return [
    rows.length > 0
      ? table([["WORKFLOW", "FORM", "DESCRIPTION"], ...rows])
      : "No workflows. Serve a folder of them with ray serve --root DIR, or start a worker",
    ...problems.map(({ id, error }) => `${id} is broken: ${error}`),
  ].join("\n");
}
