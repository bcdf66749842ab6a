// What a worker is given to run one state: its script or its prompt, and its variables.

import { Buffer } from "node:buffer";
import { basename, dirname, join } from "node:path";
import { explain } from "../../base/errors.ts";
import { textOf } from "../../base/json.ts";
import { MAX_PROMPT_BYTES, MiB } from "../../base/limits.ts";
import { debugFileOf } from "../../base/pool.ts";
import type { Lease } from "../../engine/queue.ts";
import { runValue } from "../../engine/runs.ts";
import type { Store } from "../../store/store.ts";
import { belongsTo } from "../../worker/agents/backend.ts";
import { markOf, withPlaces } from "../../worker/places.ts";
import type { Sandbox } from "../../worker/sandbox/confinement.ts";
import type { Confinement, Job, JobAtDaemon, TurnWork } from "../../worker/work_source.ts";
import {
  type Agent,
  agentAt,
  conversationOf,
  historyOf,
  type Location,
  startOver,
} from "./agent.ts";
import { reminderPrompt } from "./language/policy.ts";
import { insertedChars, render, substitutedRanges } from "./language/template.ts";
import { schemaNote, typedReminder } from "./language/typed_answer.ts";
import { lateAnswerNote, permissionsOf } from "./permissions.ts";
import { pinnedScope, pinnedScopes } from "./pins.ts";
import { foldersOf, placeOfFolder } from "./queues.ts";
import { MANIFEST_FILE } from "./scopes/manifest.ts";
import {
  backendOf,
  type PromptState,
  README_FILE,
  resolveState,
  type Scope,
  type ScriptState,
  stateOf,
  withoutExtension,
} from "./scopes/scope.ts";
import { loadSettings, type Settings } from "./settings.ts";
import { workspaceForJob, workspaceVariables } from "./workspace.ts";

const CUT_SHORT_NOTE = "Your last turn was interrupted before it finished. " +
  "Go on from where you were, without redoing what is done. The task again:\n\n";
/** The names that a fork attribute never overrides, not even while they are unset. */
const OWN_NAME =
  /^(input|workflow_id|agent_id|task_folder|context_tokens|ask_id|answered_by|RAYMOND_\w+|RAY_(INPUT_FILE|OUTPUT|ANSWERED_BY|RUN_INPUT))$/;

export interface JobOptions {
  /** What the operator allows confined steps now. It replaces what a run began with. */
  sandbox?: Sandbox;
  /** Whether that also confines the runs that began without it. */
  confinesEveryRun?: boolean;
  /** Whether this process writes traces, which a step's own spans can then join. */
  isTraced?: boolean;
  /** Where a daemon's runs work, unless they name another folder. */
  workDir?: string;
}

export function jobFor(store: Store, lease: Lease, options: JobOptions): JobAtDaemon {
  const { run, attempt, maxCostUsd } = lease;
  const agent = agentAt(store, attempt);
  const settings = loadSettings(store, run.id);
  const sandbox = settings.sandbox || options.confinesEveryRun
    ? options.sandbox ?? settings.sandbox
    : undefined;
  // Only in the run's own workflow, since a confined step could write another and enter it.
  const isExempt = agent.location.scope === settings.origin &&
    sandbox?.except?.some((entry) => namesState(entry, run.definitionId, agent.location.state));
  const workspace = workspaceForJob(store, run.id, settings, agent);
  const { paths, tasks } = foldersOf(store, run.id, settings, agent, { ...options, workspace });
  const placed = (name: string, value: string): [string, string] => [
    name,
    value === workspace?.repository && /^(RAY_)?repository$/i.test(name)
      ? markOf("repository")
      : withPlaces(value, paths),
  ];
  const placedVariables = (variables: Iterable<[string, string]>) =>
    Array.from(variables, ([name, value]) => placed(name, value));
  let work: Job["work"];
  let described = agent;
  let runInput: string | undefined;
  let timeoutSeconds = settings.timeoutSeconds;
  try {
    const { scope, state } = runnableAt(store, run.id, agent.location);
    timeoutSeconds = state.timeoutSeconds ?? timeoutSeconds;
    if (state.type === "prompt") described = asSeenBy(turnSettings(scope, state, settings), agent);
    if (state.type === "script" && state.path) paths.workflow = dirname(state.path);
    runInput = runInputFor(store, run.id, state);
    const { input } = agent.inputs;
    work = state.type === "script"
      ? {
        kind: "script",
        script: {
          name: state.name,
          body: state.body,
          path: state.path && join(markOf("workflow"), basename(state.path)),
        },
        input: input && withPlaces(input, paths),
      }
      : {
        kind: "turn",
        ...turnSettings(scope, state, settings),
        ...promptFor(
          new Map(placedVariables(templateVariables(run.id, settings, described, runInput))),
          agent,
          state,
          lateAnswerNote(store, attempt),
        ),
        history: historyOf(agent),
        // A turn that began the state's conversation may have been killed before it was saved.
        fallbackHistory: conversationOf(startOver(agent)) === conversationOf(agent)
          ? undefined
          : agent.location.history,
        allowedTags: state.policy,
        isTyped: state.output !== undefined,
        ...permissionsOf(settings, state),
        maxCostUsd,
      };
  } catch (error) {
    work = { kind: "unrunnable", reason: explain(error) };
  }
  const variables = {
    ...stepVariables(run.id, settings, described),
    ...work.kind === "script" && runInput !== undefined && { RAY_RUN_INPUT: runInput },
    ...options.isTraced && { TRACEPARENT: `00-${run.traceId}-${attempt.spanId}-01` },
    // A confined agent chooses these, and a variable such as GIT_SSH_COMMAND runs code.
    ...work.kind === "script" && !isExempt && givenAttributes(agent),
  };
  const job: Job = {
    runId: run.id,
    attemptId: attempt.id,
    spanId: attempt.spanId,
    cwd: placeOfFolder(agent.location.cwd, paths),
    taskFolder: markOf(`task ${tasks[0]}`),
    launchDir: placeOfFolder(workspace?.dir ?? settings.launchDir, paths),
    tasks: settings.storesTaskFolders ? tasks : undefined,
    manifestEnvironment: settings.manifestEnvironment,
    environment: settings.environment,
    variables: Object.fromEntries(placedVariables(Object.entries(variables))),
    idleTimeoutMs: timeoutSeconds * 1000,
    sandbox: sandbox && { network: sandbox.network, isExempt },
    workspace: workspace &&
      { ...workspace, repository: markOf("repository"), dir: markOf("worktree") },
    work,
  };
  const site = {
    paths,
    debugFile: settings.debugDir && debugFileOf(settings.debugDir, attempt),
    confinement: sandbox && { sandbox, isExempt, workflows: workflowsOf(store, run.id) },
  };
  return { job, site };
}

/** Whether an entry of `sandbox_except` means this state, with its extension or without. */
export function namesState(entry: string, workflowId: string, file: string): boolean {
  return [file, withoutExtension(file)].some((name) => entry === `${workflowId}/${name}`);
}

/** Throws if the state is missing or broken. */
export function runnableAt(
  store: Store,
  runId: string,
  location: Location,
): { scope: Scope; state: ScriptState | PromptState } {
  const scope = pinnedScope(store, runId, location.scope);
  if (!scope) throw new Error(`The run has no copy of ${location.scope}`);
  const state = stateOf(scope, resolveState(scope, location.state))!;
  if (state.type === "broken") throw new Error(state.problem);
  return { scope, state };
}

/** The agent that runs a prompt, and how it is set up. */
export function turnSettings(
  scope: Scope | undefined,
  state: Partial<PromptState>,
  settings: Settings,
): Pick<TurnWork, "backend" | "options" | "model" | "effort" | "tools"> {
  const { name, options } = backendOf(scope?.manifest, state);
  // The run's model and effort were chosen for the workflow's own backend.
  const usual = name === backendOf(scope?.manifest).name ? settings : undefined;
  return {
    backend: name,
    options,
    model: state.model ?? usual?.model,
    effort: state.effort ?? usual?.effort,
    tools: state.tools,
  };
}

/** After a change of backend, the turn's variables must not describe the old conversation. */
function asSeenBy(turn: Pick<TurnWork, "backend" | "options">, agent: Agent): Agent {
  const conversation = conversationOf(agent);
  if (!conversation || belongsTo(conversation, turn)) return agent;
  return { ...agent, location: { ...agent.location, history: { kind: "fresh" } }, progress: {} };
}

function workflowsOf(store: Store, runId: string): Confinement["workflows"] {
  return pinnedScopes(store, runId).filter(({ kind }) => kind !== "url")
    .map(({ location, states }) => ({
      location,
      files: [MANIFEST_FILE, ...Object.keys(states)].filter((name) => name !== README_FILE),
    }));
}

/** Throws if no CLI would take it. */
function promptFor(
  variables: Map<string, string>,
  agent: Agent,
  state: PromptState,
  note: string,
): Pick<TurnWork, "prompt" | "substituted"> {
  const { reminder, cutShort } = agent.progress ?? {};
  if (insertedChars(state.body, variables) > MAX_PROMPT_BYTES) throw tooLarge();
  const template = cutShort ? CUT_SHORT_NOTE + state.body : state.body;
  const rendered = render(template, variables);
  if (rendered.slice(cutShort ? CUT_SHORT_NOTE.length : 0).trim() === "") {
    throw new Error("The prompt is empty. Give the state some text of its own, beside any input");
  }
  const task = state.output ? rendered + schemaNote(state.output) : rendered;
  const remind = (problem: string) =>
    state.output ? typedReminder(task, problem) : reminderPrompt(task, state.policy, problem);
  const prompt = reminder ? remind(reminder.problem) : task;
  if (Buffer.byteLength(prompt) > MAX_PROMPT_BYTES) throw tooLarge();
  // A reminder quotes the model's last answer.
  const ofReminder = reminder ? [{ from: task.length, to: prompt.length }] : [];
  return {
    prompt: prompt + note,
    substituted: [...substitutedRanges(template, variables), ...ofReminder],
  };
}

function tooLarge(): Error {
  return new Error(
    `The prompt is larger than the limit of ${MAX_PROMPT_BYTES / MiB} MiB. ` +
      "Put bulky data in a file and pass its path",
  );
}

/** The input that the run began with. It may be large, so a script has it only if it names it. */
export function runInputFor(
  store: Store,
  runId: string,
  state: ScriptState | PromptState,
): string | undefined {
  if (state.type === "script" && !/run_input/i.test(state.body)) return undefined;
  return textOf(runValue(store, runId, "input") ?? "");
}

/** What `{{name}}` stands for. */
export function templateVariables(
  runId: string,
  settings: Settings,
  agent: Agent,
  runInput: string | undefined,
): Map<string, string> {
  const variables = new Map([
    ["run_input", runInput ?? ""],
    ...workspaceVariables(runId, settings, agent),
    ...Object.entries(givenAttributes(agent)),
    ["workflow_id", runId],
    ["agent_id", agent.id],
    ["task_folder", agent.location.taskFolder],
    ["context_tokens", String(conversationOf(agent)?.contextTokens ?? 0)],
  ]);
  const { input, askId, answeredBy } = agent.inputs;
  if (input !== undefined) variables.set("input", input);
  if (askId !== undefined) variables.set("ask_id", askId);
  if (answeredBy !== undefined) variables.set("answered_by", answeredBy);
  return variables;
}

/** What every step finds in its environment about itself. */
export function stepVariables(
  runId: string,
  settings: Settings,
  agent: Agent,
): Record<string, string> {
  const conversation = conversationOf(agent);
  const ofWorkspace = workspaceVariables(runId, settings, agent)
    .map(([name, value]) => [`RAY_${name.toUpperCase()}`, value]);
  return {
    ...Object.fromEntries(ofWorkspace),
    RAYMOND_WORKFLOW_ID: runId,
    RAYMOND_AGENT_ID: agent.id,
    RAYMOND_TASK_FOLDER: agent.location.taskFolder,
    RAYMOND_CONTEXT_TOKENS: String(conversation?.contextTokens ?? 0),
    RAYMOND_SESSION_ID: conversation?.id ?? "",
    ...agent.inputs.askId !== undefined && { RAYMOND_ASK_ID: agent.inputs.askId },
    ...agent.inputs.answeredBy !== undefined && { RAY_ANSWERED_BY: agent.inputs.answeredBy },
  };
}

export function givenAttributes({ inputs }: Agent): Record<string, string> {
  return Object.fromEntries(
    Object.entries(inputs.attributes ?? {}).filter(([name]) => !OWN_NAME.test(name)),
  );
}
