// How the daemon starts a state workflow: the request, then the manifest, then its own settings.

import { resolve } from "node:path";
import type { Tx } from "../engine/engine.ts";
import type { Lineage } from "../engine/runs.ts";
import { RaylineError } from "../errors.ts";
import type { Run } from "../store/runs.ts";
import { checkEntry, launchRun, newRunId } from "./launch.ts";
import type { Workflow } from "./registry.ts";
import { loadScope, type ScopeSource } from "./scopes/load.ts";
import { entryState, type Scope } from "./scopes/scope.ts";
import type { Settings } from "./settings.ts";

export interface LaunchRequest {
  lineage?: Lineage;
  input?: string;
  budgetUsd?: number;
  model?: string;
  workingDirectory?: string;
  environment?: Record<string, string>;
}

export interface LaunchDefaults {
  budgetUsd?: number;
  workDir: string;
  settingsFor(runId: string): Omit<Settings, "origin" | "launchDir" | "onAsk">;
}

/** Reads the workflow as it is on disk now, and gives the command that starts it. */
export async function prepareLaunch(
  workflow: Workflow,
  request: LaunchRequest,
  defaults: LaunchDefaults,
  source: ScopeSource,
): Promise<(tx: Tx) => Run> {
  const scope = await loadScope(workflow.location, source);
  const { manifest } = scope;
  checkInput(workflow.id, scope, request.input);
  const state = entryState(scope);
  checkEntry(scope, state);
  const budgets = [request.budgetUsd, manifest.defaultBudgetUsd, defaults.budgetUsd];
  return (tx) => {
    const runId = newRunId(tx);
    const settings = defaults.settingsFor(runId);
    return launchRun(tx, {
      runId,
      workflowId: workflow.id,
      lineage: request.lineage,
      scope,
      state,
      input: request.input || undefined,
      budgetUsd: budgets.find((usd) => usd !== undefined && usd > 0),
      settings: {
        ...settings,
        model: request.model || settings.model,
        launchDir: resolve(
          defaults.workDir,
          request.workingDirectory || manifest.workingDirectory || ".",
        ),
        onAsk: "wait",
        takesUploads: true,
        manifestEnvironment: manifest.environment,
        environment: request.environment,
      },
    });
  };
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
