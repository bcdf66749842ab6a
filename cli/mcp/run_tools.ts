// The tools that start runs, read them and move them on. None takes what would go round a person:
// a retry has no `goto`, `output` or `force`, and nothing sets a budget.

import * as z from "zod";
import { textOf } from "../../core/base/json.ts";
import { shellWord } from "../../core/base/text.ts";
import { Status } from "../../protocol/fields.ts";
import { type Overview, RunActivity, type SummaryPage } from "../../protocol/replies/console.ts";
import { type Remote, resolveRunId } from "../commands/runs/connect.ts";
import { type Call, defineTool, READS, RUNS_STEPS, shortened } from "./tool.ts";

/** Under a minute, after which many clients give up on a call. */
const DEFAULT_WAIT_SECONDS = 50;
const MAX_WAIT_SECONDS = 600;
const MAX_ASKS_LISTED = 10;

export const RunId = z.string().min(1).describe("A run's id, or its last six characters");

const RunLine = z.object({
  run_id: z.string(),
  workflow: z.string(),
  title: z.string().optional(),
  status: Status,
  activity: RunActivity.shape.activity,
  sentence: z.string().describe("What it is doing or waiting for, or how it ended"),
  cost_usd: z.number(),
});

export const RunAnswer = RunLine.extend({
  next: z.string().optional().describe("What moves it on"),
  until: z.string().optional().describe("When its wait ends by itself"),
  asks: z.array(z.object({ run_id: z.string(), ask_id: z.string(), question: z.string() }))
    .optional().describe("Its open asks, and those of its child runs"),
  output: z.string().optional().describe("Its result: text as it is, anything else as JSON"),
  error: z.string().optional(),
  failed_step: z.string().optional(),
  notes: z.array(z.string()).optional(),
});
type RunAnswer = z.infer<typeof RunAnswer>;

async function overviewOf(remote: Remote, run: string, signal?: AbortSignal): Promise<Overview> {
  const path = `/v1/api/runs/${encodeURIComponent(await resolveRunId(remote, run))}/overview`;
  return await remote.client.request("GET", path, { signal });
}

export async function readRun(remote: Remote, run: string, notes: string[] = []) {
  return { ...answerOf(await overviewOf(remote, run)), ...notes.length > 0 && { notes } };
}

function lineOf(run: SummaryPage["runs"][number]): z.infer<typeof RunLine> {
  const { run_id, definition_id: workflow, title, status, cost_usd, present } = run;
  const { activity, sentence } = present;
  return { run_id, workflow, title, status, activity, sentence, cost_usd };
}

function answerOf({ run, waits, child_waits, failed_steps }: Overview): RunAnswer {
  const cut = (text = "") => shortened(text, `ray runs show ${run.run_id}`) || undefined;
  const asks = [...waits, ...child_waits].filter(({ prompt }) => prompt !== undefined)
    .slice(0, MAX_ASKS_LISTED).map(({ run_id, event, prompt = "" }) => ({
      run_id,
      ask_id: event,
      question: shortened(prompt, `ray runs show ${run_id}`, 1000),
    }));
  return {
    ...lineOf(run),
    next: nextOf(run.present, asks.length > 0),
    until: run.present.until,
    asks: asks.length > 0 ? asks : undefined,
    output: cut(textOf(run.output)),
    error: cut(run.error),
    failed_step: failed_steps[0]?.step_key,
  };
}

function nextOf({ activity, command, paused }: RunActivity, hasAsks: boolean): string | undefined {
  if (hasAsks) {
    const besides = paused ? `. Also, ${paused.sentence}` : "";
    return `It needs a person's answer: call answer_ask${besides}`;
  }
  if (activity === "no_worker") return "Someone must start a worker";
  if (activity === "ended" || activity === "paused") {
    if (command === undefined) return undefined;
    // A command with a flag goes past a step or repeats one, which retry_run does not offer.
    return command.includes(" --")
      ? `A person must check what happened, and then run: ${command}`
      : "Mend the cause and call retry_run. Only a person can raise a budget";
  }
  return command && activity === "waiting"
    ? `It goes on when the event comes, which a person can send with: ${command}`
    : "It goes on by itself: call wait_for_run";
}

function hasStopped({ activity, asks }: RunAnswer): boolean {
  return asks !== undefined || ["ended", "asking", "paused", "no_worker"].includes(activity);
}

/** The stream of changes opens with an event, so a change just before it is not missed. */
async function waitUntilStopped(
  remote: Remote,
  { run_id: runId, project }: Overview["run"],
  signal: AbortSignal,
  report: Call["report"],
): Promise<void> {
  const changes = remote.client.stream<{ runs?: { run_id: string }[]; overflow?: true }>(
    "/v1/api/changes",
    { query: { project, run: runId }, signal },
  );
  for await (const { data: { runs, overflow } } of changes) {
    if (!runs) continue;
    if (runs.length > 0 && !overflow && !runs.some(({ run_id }) => run_id === runId)) continue;
    const answer = answerOf(await overviewOf(remote, runId, signal));
    if (hasStopped(answer)) return;
    report(answer.sentence);
  }
}

/** Throws unless the user agrees, or has let the assistant decide. */
function confirm(call: Call, message: string, command: string): void {
  if (call.mayDecide) return;
  // A form with no field would be accepted by a client that fills in defaults.
  const properties = { confirm: { type: "boolean", title: "Go ahead" } } as const;
  const requestedSchema = { type: "object" as const, properties, required: ["confirm"] };
  if (call.elicit({ message, requestedSchema }, command).confirm === true) return;
  throw new Error("The user said no, so nothing changed");
}

/** A fork keeps the answers from before its step, and a child's or an original's are not listed. */
async function mayHoldAnswers(remote: Remote, { run, children }: Overview): Promise<boolean> {
  if (run.forked_from || run.parent_run_id || children.length > 0) return true;
  const path = `/runs/${encodeURIComponent(run.run_id)}/closed-asks`;
  return (await remote.call<unknown[]>("GET", path)).length > 0;
}

const Input = z.unknown().optional();

export const RUN_TOOLS = [
  defineTool({
    name: "start_run",
    title: "Start a run",
    description: "Start a run of one of the daemon's workflows, and return at once. It may " +
      "spend money, up to its workflow's budget. Follow it with wait_for_run.",
    annotations: RUNS_STEPS,
    input: z.strictObject({
      workflow: z.string().min(1).describe("An id from list_workflows"),
      input: Input.describe("The run's input: text, or any JSON value"),
      title: z.string().optional().describe("What to call the run"),
      idempotency_key: z.string().min(1).optional()
        .describe("A second start with this key gives the first one's run"),
    }),
    output: RunAnswer,
    async run({ workflow, input, title, idempotency_key: idempotencyKey }, { connect }) {
      const remote = connect();
      const { runId, alreadyStarted } = await remote.client.runs
        .start({ definitionId: workflow, input, title, idempotencyKey });
      const isRepeat = idempotencyKey !== undefined && alreadyStarted;
      return await readRun(remote, runId, isRepeat ? ["This key had already made this run"] : []);
    },
  }),
  defineTool({
    name: "get_run",
    title: "Read a run",
    description: "Say what a run is doing, what it has cost and what moves it on, with its " +
      "result or error once it has ended.",
    annotations: READS,
    input: z.strictObject({ run_id: RunId }),
    output: RunAnswer,
    run: async ({ run_id }, { connect }) => await readRun(connect(), run_id),
  }),
  defineTool({
    name: "wait_for_run",
    title: "Wait for a run",
    description: "Wait until a run ends, asks, is paused or lacks a worker, and then answer as " +
      "get_run does. If the time is up first, the run goes on, and you may call this again.",
    annotations: READS,
    input: z.strictObject({
      run_id: RunId,
      timeout_seconds: z.number().positive().max(MAX_WAIT_SECONDS).default(DEFAULT_WAIT_SECONDS),
    }),
    output: RunAnswer,
    async run({ run_id, timeout_seconds }, { connect, signal, report }) {
      const remote = connect();
      const { run } = await overviewOf(remote, run_id, signal);
      const timeUp = AbortSignal.timeout(Math.ceil(timeout_seconds * 1000));
      try {
        await waitUntilStopped(remote, run, AbortSignal.any([signal, timeUp]), report);
      } catch (error) {
        if (!timeUp.aborted) throw error;
      }
      return await readRun(connect(), run.run_id);
    },
  }),
  defineTool({
    name: "list_runs",
    title: "List runs",
    description: "List the daemon's runs, most recently updated first.",
    annotations: READS,
    input: z.strictObject({
      status: Status.optional(),
      workflow: z.string().optional(),
      search: z.string().optional().describe("Words of the title, an id, the input or the error"),
      limit: z.int().min(1).max(100).default(20),
      cursor: z.string().optional().describe("The next_cursor of the page before"),
    }),
    output: z.object({ runs: z.array(RunLine), next_cursor: z.string().optional() }),
    async run({ workflow, search, ...rest }, { connect }) {
      const remote = connect();
      const query = { project: remote.project, definition_id: workflow, q: search, ...rest };
      const { runs, page } = await remote.call<SummaryPage>("GET", "/run-summaries", { query });
      return { runs: runs.map(lineOf), next_cursor: page.next_cursor };
    },
  }),
  defineTool({
    name: "tell_agent",
    title: "Tell a run's agent something",
    description: "Give a message to an agent of a live state run, in its running turn or else " +
      "in its next. It does not answer an ask.",
    annotations: RUNS_STEPS,
    input: z.strictObject({
      run_id: RunId,
      text: z.string().min(1),
      agent: z.string().optional().describe("The agent's id; by default main"),
    }),
    output: z.object({ stored_for: z.string().describe("The agent that will read it") }),
    async run({ run_id, ...message }, { connect }) {
      const remote = connect();
      const told = await remote.client.runs.tell(await resolveRunId(remote, run_id), message);
      return { stored_for: told.agentId };
    },
  }),
  defineTool({
    name: "cancel_run",
    title: "Cancel a run",
    description: "Stop a run and its children. Its clean-up runs, if it has one. A run that " +
      "has ended stays as it is.",
    annotations: { ...RUNS_STEPS, idempotentHint: true },
    input: z.strictObject({ run_id: RunId }),
    output: RunAnswer,
    async run({ run_id }, { connect }) {
      const remote = connect();
      const { runId } = await remote.client.runs.cancel(await resolveRunId(remote, run_id));
      return await readRun(remote, runId);
    },
  }),
  defineTool({
    name: "retry_run",
    title: "Retry a run",
    description: "Go on with a run that failed or is paused, from the step where it stopped. A " +
      "state run reads its workflow again, so it picks up a fix. For a cancelled run the user " +
      "is asked first.",
    annotations: RUNS_STEPS,
    input: z.strictObject({
      run_id: RunId,
      fresh: z.boolean().optional().describe("Its stopped agents begin new conversations"),
    }),
    output: RunAnswer,
    async run({ run_id, fresh }, call) {
      const remote = call.connect();
      const { run: { run_id: id, definition_id, status } } = await overviewOf(remote, run_id);
      if (status === "cancelled") {
        const message = `Run ${id} of ${definition_id} was cancelled. Go on with it?`;
        confirm(call, message, `ray runs retry ${id}`);
      }
      const { changedStates } = await remote.client.runs.retry(id, { fresh });
      return await readRun(remote, id, changedStates.map((state) => `${state} has changed`));
    },
  }),
  defineTool({
    name: "fork_run",
    title: "Fork a run",
    description: "Start a new run at a step that a run has been at, with what it had then. The " +
      "user is asked first if the fork has an input, or may reuse a person's answer.",
    annotations: RUNS_STEPS,
    input: z.strictObject({
      run_id: RunId,
      at: z.string().min(1).describe("A state's or a node's name, or a step's key"),
      input: Input.describe("Given to that step in place of its own"),
      title: z.string().optional(),
      fresh: z.boolean().optional().describe("That step begins a new conversation"),
    }),
    output: RunAnswer,
    async run({ run_id, ...options }, call) {
      const remote = call.connect();
      const overview = await overviewOf(remote, run_id);
      const { run_id: id, definition_id } = overview.run;
      // An input can stand in for an answer, at the step that reads one.
      const json = JSON.stringify(options.input) as string | undefined;
      if (json !== undefined || await mayHoldAnswers(remote, overview)) {
        confirm(
          call,
          `Fork run ${id} of ${definition_id} at ${options.at}` +
            `${json ? `, with the input ${json}` : ""}? Nobody is asked again what was asked ` +
            "before that step.",
          `ray runs fork ${id} --at ${shellWord(options.at)}` +
            (json ? ` --input-json ${shellWord(json)}` : ""),
        );
      }
      const { runId, notes } = await remote.client.runs.fork(id, options);
      return await readRun(remote, runId, notes);
    },
  }),
];
