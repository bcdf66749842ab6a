import { systemRandom } from "../../../core/base/ids.ts";
import { type Json, textOf } from "../../../core/base/json.ts";
import { shellWord } from "../../../core/base/text.ts";
import { Status } from "../../../protocol/fields.ts";
import type { Told } from "../../../protocol/replies/asks.ts";
import type { RunActivity } from "../../../protocol/replies/console.ts";
import type { ForkedRun, Moved, StartedRun } from "../../../protocol/replies/mod.ts";
import type { UnreadMessage, Wait, WorkspaceSummary } from "../../../protocol/replies/runs.ts";
import { defineCommand, nameOf } from "../../command.ts";
import { type FlagValues, numberFlag, switchFlag, textFlag, usageError } from "../../flags.ts";
import { printPatch } from "../../terminal/diff.ts";
import { dollars, sanitize, stderr, table, warn } from "../../terminal/output.ts";
import { workspaceLine } from "../../terminal/progress.ts";
import { printsJson, report } from "../../terminal/report.ts";
import { Budget, Duration, JsonText, oneOf, Positive, Text } from "../../values.ts";
import { BYPASS_FLAGS, bypassFields } from "../run_flags.ts";
import { actOnMany, BULK_FLAGS, onlyRun } from "./bulk.ts";
import { pathOf, type Remote, remoteCommand } from "./connect.ts";
import { costCommand } from "./cost.ts";
import { askModeOf, WAIT_FLAGS, waitCommand, waitForEnd, watchCommand } from "./follow.ts";

interface RunView {
  run_id: string;
  definition_id: string;
  title?: string;
  status: string;
  cost_usd: number;
  max_cost_usd?: number;
  steps_used: number;
  created_at: string;
  output?: Json;
  error?: string;
  cleanup?: StartedRun["cleanup"];
  present: RunActivity;
  forked_from?: ForkedRun["forked_from"];
}

interface Overview {
  workspaces?: WorkspaceSummary[];
  unread_messages?: UnreadMessage[];
  run: RunView;
  waits: Wait[];
  forks: { run_id: string; step_key: string }[];
}

function overviewOf(remote: Remote, runId: string): Promise<Overview> {
  return remote.call("GET", `${pathOf(runId)}/overview`);
}

const listCommand = remoteCommand({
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
    const reply = await remote.call<{ runs: RunView[] }>("GET", "/run-summaries", { query });
    report(reply, () => listing(reply.runs));
  },
});

const showCommand = remoteCommand({
  usage: "show <run>",
  summary: "say what a run is doing or waiting for, and what moves it on",
  flags: {},
  async run(remote, [runId = ""]) {
    const overview = await overviewOf(remote, runId);
    report(overview, () => describe(overview));
  },
});

function listing(runs: RunView[]): string {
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
    ...[run.forked_from ?? []].flat().map((
      to,
    ) => ["Forked from:", `${to.run_id} at ${to.step_key}`]),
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

const LIMIT_FLAGS = {
  "budget": numberFlag("USD", "set the run's max_cost_usd", Budget),
  "max-steps": numberFlag("N", "set the run's max_steps", Positive),
  "run-timeout": textFlag("DURATION", "set the run's run_timeout_ms, such as 2h", Duration),
};

function limitFields(flags: FlagValues<typeof LIMIT_FLAGS>) {
  return {
    max_cost_usd: flags.budget,
    max_steps: flags["max-steps"],
    run_timeout_ms: flags["run-timeout"],
  };
}

const startCommand = remoteCommand({
  usage: "start <workflow>",
  summary: "start a workflow of any form, and print the run's id",
  flags: {
    "input": textFlag("TEXT", "the input, as a string", Text),
    "input-json": textFlag("JSON", "the input, as any JSON value", JsonText),
    "title": textFlag("TEXT", "what to call the run (default: its workflow's title)", Text),
    "model": textFlag("NAME", "the model for a state workflow's prompts"),
    "worktree": switchFlag("give a state workflow a git worktree and a branch of its own"),
    "idempotency-key": textFlag("KEY", "a repeat with this key gives the same run"),
    ...LIMIT_FLAGS,
    "wait": switchFlag("wait for the end, print the output, and exit 0 only on success"),
    ...WAIT_FLAGS,
  },
  async run(remote, [workflow], flags) {
    if (flags["on-ask"] && !flags.wait) throw usageError("--on-ask needs --wait");
    const askMode = askModeOf(flags);
    const input = flags["input-json"] ?? flags.input;
    const body = {
      project: remote.project,
      definition_id: workflow,
      input,
      title: flags.title,
      model: flags.model,
      worktree: flags.worktree || undefined,
      idempotency_key: flags["idempotency-key"] ?? systemRandom.hex(32),
      ...limitFields(flags),
    };
    const started = await remote.call<StartedRun>("POST", "/runs", { body });
    // A random key repeats only after a lost reply, and then the run is the one just asked for.
    if (flags["idempotency-key"] && started.already_started) {
      stderr.line(
        `Nothing new was started: this key already made a run of ${started.definition_id}`,
      );
    }
    if (!flags.wait) return report(started, () => started.run_id);
    stderr.line(`Run ${started.run_id}`);
    return await waitForEnd(remote, started.run_id, askMode);
  },
});

const answerCommand = remoteCommand({
  usage: "answer <run> [text]",
  summary: "answer a run's open ask",
  flags: {
    choice: textFlag("LABEL", "one of the ask's choices; the text is then a comment"),
    value: textFlag("JSON", "the value, for an ask with a schema", JsonText),
    ask: textFlag("ID", "which ask, if the run has several"),
  },
  async run(remote, [runId = "", text], flags) {
    if (text === undefined && flags.choice === undefined && flags.value === undefined) {
      throw usageError("ray runs answer needs the answer's text, --choice or --value");
    }
    const { waits } = await overviewOf(remote, runId);
    const open = waits.filter(({ prompt }) => prompt !== undefined).map(({ event }) => event);
    const event = flags.ask ?? open[0];
    if (event === undefined || (!flags.ask && open.length > 1)) {
      const hint = event
        ? `Name one with --ask: ${open.join(", ")}`
        : `See what it waits for with ray runs show ${runId}`;
      throw usageError(
        `Run "${runId}" has ${event ? `${open.length} open asks` : "no open ask"}`,
        hint,
      );
    }
    const body = { choice: flags.choice, response: text, value: flags.value };
    const path = `${pathOf(runId)}/asks/${encodeURIComponent(event)}`;
    report(await remote.call("POST", path, { body }), () => "Answered");
  },
});

const tellCommand = remoteCommand({
  usage: "tell <run> <text>",
  summary: "tell an agent something, in its running turn or else in its next",
  flags: { agent: textFlag("ID", "which agent (default: main)") },
  async run(remote, [runId = "", text = ""], { agent }) {
    const body = { text, agent };
    const told = await remote.call<Told>("POST", `${pathOf(runId)}/tell`, { body });
    report(told, () => `Stored for ${told.agent_id}`);
  },
});

const signalCommand = remoteCommand({
  usage: "signal <run> <event>",
  summary: "deliver the event that a run waits for",
  flags: {
    "payload": textFlag("TEXT", "its payload, as a string", Text),
    "payload-json": textFlag("JSON", "its payload, as any JSON value", JsonText),
    "key": textFlag("KEY", "the wait's key, if the run waits on the event more than once", Text),
    "step-key": textFlag("STEP", "the wait's step, if their keys are the same too"),
  },
  async run(remote, [runId = "", event], flags) {
    const body = {
      event,
      key: flags.key,
      step_key: flags["step-key"],
      payload: flags["payload-json"] ?? flags.payload,
      event_id: systemRandom.hex(32),
    };
    report(await remote.call("POST", `${pathOf(runId)}/signal`, { body }), () => "Delivered");
  },
});

const CANCEL_FLAGS = { force: switchFlag("also stop its clean-up, or skip it") };

const cancelCommand = remoteCommand({
  usage: "cancel [run]",
  summary: "cancel a run and its children, or many runs",
  flags: { ...CANCEL_FLAGS, ...BULK_FLAGS },
  async run(remote, [given], flags) {
    if (given === undefined) return await actOnMany(remote, "cancel", flags, CANCEL_FLAGS);
    const [runId, { force }] = [onlyRun(given, flags), flags];
    const run = await remote.call<RunView>("POST", `${pathOf(runId)}/cancel`, { body: { force } });
    report(run, () => {
      const { ending, status } = run.cleanup ?? {};
      if (ending) return `It is cleaning up, and will end as ${ending}. To stop that, add --force`;
      const note = status === "stopped" || status === "skipped"
        ? `. Its clean-up was ${status}`
        : "";
      return (run.status === "cancelled" ? "Cancelled" : `It had already ended: ${run.status}`) +
        note;
    });
  },
});

const RETRY_FLAGS = {
  ...BYPASS_FLAGS,
  "input": textFlag("TEXT", "with --goto, that state's input", Text),
  "force": switchFlag(
    "also repeat an at_most_once step of unknown outcome, or go on after a clean-up",
  ),
  "fresh": switchFlag("let its stopped agents go on in new conversations"),
  ...LIMIT_FLAGS,
};

const retryCommand = remoteCommand({
  usage: "retry [run]",
  summary: "go on with a run that failed or was cancelled, or with its paused agents; or with many",
  flags: { ...RETRY_FLAGS, ...BULK_FLAGS },
  async run(remote, [given], flags) {
    if (given === undefined) return await actOnMany(remote, "retry", flags, RETRY_FLAGS);
    const runId = onlyRun(given, flags);
    const { force, fresh } = flags;
    const body = { force, fresh, ...bypassFields(flags, flags.input), ...limitFields(flags) };
    const path = `${pathOf(runId)}/retry`;
    const run = await remote.call<{ changed_states: string[] }>("POST", path, { body });
    const changed = run.changed_states.join(", ");
    report(run, () => changed ? `Retrying, with changes to ${changed}` : "Retrying");
  },
});

const deleteCommand = remoteCommand({
  usage: "delete [run]",
  summary: "delete an ended run with its children, files and trace, or many runs",
  flags: BULK_FLAGS,
  async run(remote, [given], flags) {
    if (given === undefined) return await actOnMany(remote, "delete", flags);
    await remote.call("DELETE", pathOf(onlyRun(given, flags)));
    report({ run_id: given }, () => "Deleted");
  },
});

const moveCommand = remoteCommand({
  usage: "move <run>",
  summary: "put a live run on its workflow as it is now",
  flags: {
    "version": numberFlag("N", "a step workflow's version (default: the highest)", Positive),
    "dry-run": switchFlag("only say what would change, or why it is refused"),
  },
  async run(remote, [runId = ""], flags) {
    const body = { version: flags.version, dry_run: flags["dry-run"] };
    const moved = await remote.call<Moved>("POST", `${pathOf(runId)}/move`, { body });
    const { from_version: from, to_version: to, changed, warnings } = moved;
    warnings.forEach(warn);
    const what = (moved.dry_run ? "It can be moved" : "Moved") +
      (from === to ? "" : ` from version ${from} to ${to}`);
    report(
      moved,
      () =>
        changed.length > 0
          ? `${what}, with changes to ${changed.join(", ")}`
          : `${what}. No step has changed`,
    );
  },
});

const forkCommand = remoteCommand({
  usage: "fork <run>",
  summary: "start a new run at one of a run's steps, and print its id",
  flags: {
    "at": textFlag("STEP", "a step's key, or its name for the last visit"),
    "input": textFlag("TEXT", "a new input for that step, as a string", Text),
    "input-json": textFlag("JSON", "a new input for that step, as any JSON value", JsonText),
    "title": textFlag("TEXT", "what to call the fork (default: the original's title)", Text),
    "fresh": switchFlag("let that step begin a new conversation"),
    "force": switchFlag("also repeat at_most_once steps that have run"),
    ...LIMIT_FLAGS,
  },
  async run(remote, [runId = ""], flags) {
    const { at, title, fresh, force } = flags;
    if (!at) throw usageError("ray runs fork needs a step", "Name it with --at");
    const body = {
      ...{ at, title, fresh, force, ...limitFields(flags) },
      input: flags["input-json"] ?? flags.input,
      idempotency_key: systemRandom.hex(32),
    };
    const fork = await remote.call<ForkedRun>("POST", `${pathOf(runId)}/fork`, { body });
    for (const note of fork.notes) stderr.line(sanitize(note));
    report(fork, () => fork.run_id);
  },
});

const diffCommand = remoteCommand({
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

const subcommands = [
  startCommand,
  listCommand,
  showCommand,
  waitCommand,
  watchCommand,
  diffCommand,
  answerCommand,
  tellCommand,
  signalCommand,
  cancelCommand,
  retryCommand,
  forkCommand,
  moveCommand,
  deleteCommand,
  costCommand,
];

export const runsCommand = defineCommand({
  usage: "runs",
  summary: "start, watch and move on a daemon's runs, of any form",
  flags: {},
  subcommands,
  invoke() {
    throw usageError(`ray runs needs one of ${subcommands.map(nameOf).join(", ")}`);
  },
});
