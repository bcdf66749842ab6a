import { type Json, textOf } from "../../../core/base/json.ts";
import { Status } from "../../../protocol/fields.ts";
import type { RunActivity } from "../../../protocol/replies/console.ts";
import { numberFlag, textFlag } from "../../flags.ts";
import { dollars, table } from "../../terminal/output.ts";
import { oneOf, Positive } from "../../values.ts";
import { type Remote, remoteCommand } from "./connect.ts";

export interface RunView {
  run_id: string;
  definition_id: string;
  status: string;
  cost_usd: number;
  max_cost_usd?: number;
  steps_used: number;
  created_at: string;
  output?: Json;
  error?: string;
  present: RunActivity;
}

interface Overview {
  run: RunView;
  waits: { event: string; prompt?: string }[];
}

export const pathOf = (runId: string): string => `/runs/${encodeURIComponent(runId)}`;

export function overviewOf(remote: Remote, runId: string): Promise<Overview> {
  return remote.call("GET", `${pathOf(runId)}/overview`);
}

export const listCommand = remoteCommand({
  usage: "list",
  summary: "list runs, most recently updated first",
  flags: {
    status: textFlag("STATUS", Status.options.join(", "), oneOf(Status.options)),
    workflow: textFlag("ID", "only this workflow's"),
    search: textFlag("WORDS", "only those with these words in an id, the input or the error"),
    limit: numberFlag("N", "how many (default: 50, at most 500)", Positive),
  },
  async run(remote, _, { status, workflow, search, limit }) {
    const query = { project: remote.project, status, definition_id: workflow, q: search, limit };
    const reply = await remote.call<{ runs: RunView[] }>("GET", "/run-summaries", { query });
    remote.print(reply, () => listing(reply.runs));
  },
});

export const showCommand = remoteCommand({
  usage: "show <run>",
  summary: "say what a run is doing or waiting for, and what moves it on",
  flags: {},
  async run(remote, [runId = ""]) {
    const overview = await overviewOf(remote, runId);
    remote.print(overview, () => describe(overview));
  },
});

export const watchCommand = remoteCommand({
  usage: "watch <run>",
  summary: "print a run's journal as it grows; exits 0 if the run succeeds",
  flags: {},
  async run(remote, [runId = ""]) {
    for await (const { seq, kind, payload, at } of remote.client.runs.watch(runId)) {
      remote.print(
        { run_id: runId, seq, kind, payload, at },
        () => `${at} ${kind} ${JSON.stringify(payload).slice(0, 300)}`,
      );
    }
    return (await overviewOf(remote, runId)).run.status === "succeeded" ? 0 : 1;
  },
});

function listing(runs: RunView[]): string {
  if (runs.length === 0) return "No runs found.";
  const rows = runs.map(({ run_id, definition_id, status, cost_usd, present }) => {
    return [run_id, definition_id, status, dollars(cost_usd), present.sentence];
  });
  return table([["RUN", "WORKFLOW", "STATUS", "COST", "NOW"], ...rows]);
}

function describe({ run, waits }: Overview): string {
  const { sentence, until, command, paused } = run.present;
  const facts = [
    ["Run:", run.run_id],
    ["Workflow:", run.definition_id],
    ["Status:", run.status],
    ["Started:", run.created_at],
    ["Steps:", String(run.steps_used)],
    [
      "Cost:",
      dollars(run.cost_usd) + (run.max_cost_usd === undefined ? "" : ` of $${run.max_cost_usd}`),
    ],
  ];
  const texts = [
    ...waits.map(({ event, prompt }) => prompt && `${event}:\n${prompt}`),
    run.error,
    textOf(run.output),
  ];
  const opening = [sentence, until && `Until ${until}`, command && `To move it on: ${command}`]
    .filter(Boolean).join("\n");
  const besides = paused && `${paused.sentence}\nTo move it on: ${paused.command}`;
  return [opening, besides, table(facts), ...texts].filter(Boolean).join("\n\n");
}
