// The commands of `ray runs` that only read: `list`, `show` and `diff`.

import { textOf } from "../../../core/base/json.ts";
import { shellWord } from "../../../core/base/text.ts";
import { Status } from "../../../protocol/fields.ts";
import type { Overview, SummaryPage } from "../../../protocol/replies/console.ts";
import { numberFlag, textFlag } from "../../flags.ts";
import { printPatch } from "../../terminal/diff.ts";
import { dollars, table } from "../../terminal/output.ts";
import { workspaceLine } from "../../terminal/progress.ts";
import { printsJson, report } from "../../terminal/report.ts";
import { oneOf, Positive } from "../../values.ts";
import { overviewOf, pathOf, remoteCommand } from "./connect.ts";

export const listCommand = remoteCommand({
  usage: "list",
  summary: "list runs, most recently updated first",
  flags: {
    status: textFlag("STATUS", Status.options.join(", "), oneOf(Status.options)),
    workflow: textFlag("ID", "only this workflow's"),
    search: textFlag(
      "WORDS",
      "only those with these words in the title, an id, the input or the error",
    ),
    limit: numberFlag("N", "how many (default: 50, at most 500)", Positive),
  },
  async run(remote, _, { status, workflow, search, limit }) {
    const query = { project: remote.project, status, definition_id: workflow, q: search, limit };
    const reply = await remote.call<SummaryPage>("GET", "/run-summaries", { query });
    report(reply, () => listing(reply.runs));
  },
});

export const showCommand = remoteCommand({
  usage: "show <run>",
  summary: "say what a run is doing or waiting for, and what moves it on",
  flags: {},
  async run(remote, [runId = ""]) {
    const overview = await overviewOf(remote, runId);
    report(overview, () => describe(overview));
  },
});

function listing(runs: SummaryPage["runs"]): string {
  if (runs.length === 0) return "No runs found.";
  const hasTitles = runs.some(({ title }) => title);
  const titled = (cell = "") => hasTitles ? [cell] : [];
  const rows = runs.map(({ run_id, definition_id, title, status, cost_usd, present }) => {
    return [run_id, definition_id, ...titled(title), status, dollars(cost_usd), present.sentence];
  });
  return table([["RUN", "WORKFLOW", ...titled("TITLE"), "STATUS", "COST", "NOW"], ...rows]);
}

function describe(
  { run, workspaces = [], unread_messages: unread = [], waits, forks }: Overview,
): string {
  const { sentence, until, command, paused } = run.present;
  const { forked_from: from } = run;
  const facts = [
    ["Run:", run.run_id],
    ...run.title ? [["Title:", run.title]] : [],
    ["Workflow:", run.definition_id],
    ["Status:", run.status],
    ["Started:", run.created_at],
    ["Steps:", String(run.steps_used)],
    [
      "Cost:",
      dollars(run.cost_usd) + (run.max_cost_usd === undefined ? "" : ` of $${run.max_cost_usd}`),
    ],
    ...from ? [["Forked from:", `${from.run_id} at ${from.step_key}`]] : [],
    ...forks.map((to) => ["Fork:", `${to.run_id} at ${to.step_key}`]),
  ];
  const texts = [
    ...unread.map(({ agent_id: agent, text }) => `${agent} never read this message: ${text}`),
    workspaces.map(workspaceLine).join("\n"),
    ...waits.map(({ event, prompt }) => prompt && `${event}:\n${prompt}`),
    ...waits.map(({ event, schema }) =>
      schema && `The value of ${event} must fit: ${textOf(schema)}`
    ),
    ...waits.map(({ diff_at: at }) =>
      at && `See its changes with: ray runs diff ${run.run_id} --at ${shellWord(at)}`
    ),
    run.error,
    textOf(run.output),
  ];
  const opening = [sentence, until && `Until ${until}`, command && `To move it on: ${command}`]
    .filter(Boolean).join("\n");
  const besides = paused && `${paused.sentence}\nTo move it on: ${paused.command}`;
  return [opening, besides, table(facts), ...texts].filter(Boolean).join("\n\n");
}

export const diffCommand = remoteCommand({
  usage: "diff <run>",
  summary: "print a run's changes to its workspace, as a patch that git apply takes",
  flags: {
    at: textFlag("STEP", "the changes before that step: its key, or its name for the last visit"),
    step: textFlag("STEP", "only that step's own changes"),
  },
  async run(remote, [runId = ""], { at, step }) {
    if (printsJson()) {
      const diff = await remote.call("GET", `${pathOf(runId)}/diff`, { query: { at, step } });
      return report(diff, () => "");
    }
    await printPatch((await remote.client.runs.patch(runId, { at, step })).body!);
  },
});
