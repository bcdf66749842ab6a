import { resolve } from "node:path";
import { RaylineError } from "../../base/errors.ts";
import { decimalDigits } from "../../base/ids.ts";
import { textOf } from "../../base/json.ts";
import { DEFAULT_PROJECT } from "../../base/projects.ts";
import type { Tx } from "../../engine/engine.ts";
import type { RunStart } from "../../engine/form.ts";
import { createRun, getRun, type Lineage } from "../../engine/runs.ts";
import type { Run, RunLimits } from "../../store/runs.ts";
import { type Location, MAIN_AGENT, newAgent } from "./agent.ts";
import { apply } from "./interpreter/apply.ts";
import { taskFolderOf } from "./interpreter/change.ts";
import { pinScope } from "./pins.ts";
import { entryState, type Scope, stateOf } from "./scopes/scope.ts";
import { saveSettings, type Settings, type Workspace } from "./settings.ts";
import { workDirOf } from "./workspace.ts";

/** So that a loop which nobody watches stops by itself. */
export const DEFAULT_BUDGET_USD = 20;

export interface Launch extends RunLimits {
  lineage?: Lineage;
  runId: string;
  workflowId: string;
  scope: Scope;
  state: string;
  input?: string;
  /** The configured budget, which `maxCostUsd` replaces. 0 is unlimited, and unset is the default. */
  budgetUsd?: number;
  /** What the first prompt starts from. Unset is a new conversation. */
  history?: Location["history"];
  settings: Omit<Settings, "origin">;
}

/** A broken entry state refuses the start. Any other broken state pauses the agent that reaches it. */
export function checkEntry(scope: Scope, state: string): void {
  const entry = stateOf(scope, state);
  if (entry?.type === "broken") {
    throw new RaylineError({ code: "bad_workflow", message: entry.problem });
  }
}

export function launchRun(tx: Tx, launch: Launch): Run {
  const { runId, scope, state, input, settings: { workspace } } = launch;
  const { maxCostUsd: askedUsd = 0 } = launch;
  const configuredCostUsd = budgetOf(tx, launch);
  const fields = {
    id: runId,
    form: "state",
    definitionId: launch.workflowId,
    definitionVersion: 1,
    titleTemplate: scope.manifest.title,
    maxCostUsd: askedUsd > 0 ? askedUsd : configuredCostUsd,
    configuredCostUsd,
    maxSteps: launch.maxSteps,
    timeoutMs: launch.timeoutMs,
  } as const;
  const run = createRun(tx, fields, launch.lineage ?? { project: DEFAULT_PROJECT }, input);
  const settings = {
    ...launch.settings,
    origin: scope.location,
    backend: scope.manifest.backend?.name,
    ...whereTaskFoldersLive(tx, launch),
    ...workspace && { launchDir: workDirOf(workspace, runId, MAIN_AGENT) },
  };
  saveSettings(tx.store, runId, settings);
  pinScope(tx.store, runId, scope);
  const location: Location = {
    scope: scope.location,
    state,
    history: launch.history ?? { kind: "fresh" },
    cwd: settings.launchDir,
    taskFolder: taskFolderOf({ run, settings }, MAIN_AGENT),
    depth: 0,
  };
  apply(tx, runId, {
    agent: { ...newAgent(MAIN_AGENT, location, { input }), workspace: workspace && {} },
    events: [{
      kind: "workflow_started",
      workflow_id: runId,
      scope_dir: scope.location,
      debug_dir: settings.debugDir ?? "",
    }],
    effects: [{ kind: "queue" }],
  });
  return run;
}

/** A store that outlives this machine must have the files too. It keeps them by run. */
function whereTaskFoldersLive({ store }: Tx, { settings }: Launch): Partial<Settings> {
  if (typeof store.location === "string") return {};
  if (settings.taskFolderPattern.includes("{{workflow_id}}")) return { storesTaskFolders: true };
  throw new RaylineError({
    code: "bad_config",
    message:
      "On PostgreSQL each run needs task folders of its own, so that the store can keep them",
    hint: "Put {{workflow_id}} in task_folder_pattern",
  });
}

function budgetOf({ store }: Tx, { budgetUsd, lineage }: Launch): number | undefined {
  if (budgetUsd !== undefined) return budgetUsd || undefined;
  const root = lineage?.parent && getRun(store, lineage.parent.rootId);
  // A budget that any key may have chosen for the root must not lift the child's default.
  return root?.configuredCostUsd === undefined ? DEFAULT_BUDGET_USD : undefined;
}

type IdSource = Pick<Tx, "store" | "nowMs" | "random">;

/**
 * A fork's files are copied under its id before the store has its run, so a start in the same
 * millisecond cannot see that the id is taken. With more digits, it is none that a start can get.
 */
export function newForkId(source: IdSource): string {
  return newRunId(source, 9);
}

/** Such as `workflow_2026-03-01_14-05-09-123456`, in local time. */
export function newRunId({ store, nowMs, random }: IdSource, randomDigits = 3): string {
  const local = new Date(nowMs - new Date(nowMs).getTimezoneOffset() * 60_000).toISOString();
  const stamp = local.slice(0, -1).replace("T", "_").replace(/[:.]/g, "-");
  const base = `workflow_${stamp}${decimalDigits(random, randomDigits)}`;
  for (let clashes = 0;; clashes++) {
    const id = clashes === 0 ? base : `${base}_${clashes}`;
    if (!store.runs.byId.get({ id })) return id;
  }
}

export interface LaunchDefaults {
  budgetUsd?: number;
  workDir: string;
  settingsFor(runId: string): Omit<Settings, "origin" | "launchDir" | "onAsk">;
}

/** Settings come from the start request, then the manifest, and then the daemon's defaults. */
export function launchServed(
  tx: Tx,
  scope: Scope,
  start: RunStart,
  defaults: LaunchDefaults,
  workspace: Workspace | undefined,
): Run {
  const { manifest } = scope;
  const { definitionId: workflowId, lineage, limits = {}, processes = {} } = start;
  const input = textOf(start.input) || undefined;
  checkInput(workflowId, scope, input);
  const runId = newRunId(tx);
  const settings = defaults.settingsFor(runId);
  return launchRun(tx, {
    ...limits,
    runId,
    workflowId,
    lineage,
    scope,
    state: entryState(scope),
    input,
    budgetUsd: manifest.defaultBudgetUsd || defaults.budgetUsd,
    settings: {
      ...settings,
      model: processes.model || settings.model,
      launchDir: launchDirOf(scope, processes, defaults),
      workspace,
      onAsk: "wait",
      isServed: true,
      manifestEnvironment: manifest.environment,
      environment: processes.environment,
    },
  });
}

export function launchDirOf(
  { manifest }: Scope,
  processes: RunStart["processes"],
  { workDir }: LaunchDefaults,
): string {
  return resolve(workDir, processes?.workingDirectory || manifest.workingDirectory || ".");
}

function checkInput(id: string, { manifest }: Scope, input: string | undefined): void {
  const { mode, label } = manifest.input;
  if (mode === "required" && !input) {
    throw new RaylineError({
      code: "bad_request",
      message: `workflow "${id}" requires input${label && ` (${label})`}`,
      hint: 'Send it as "input"',
    });
  }
  if (mode === "none" && input) {
    throw new RaylineError({
      code: "bad_request",
      message: `workflow "${id}" takes no input`,
      hint: 'Leave "input" out',
    });
  }
}
