// How the daemon starts a state workflow: the request, then the manifest, then its own settings.

import { resolve } from "node:path";
import type { Tx } from "../../engine/engine.ts";
import type { Form } from "../../engine/form.ts";
import type { Lineage } from "../../engine/runs.ts";
import { RaylineError } from "../../base/errors.ts";
import { textOf } from "../../base/json.ts";
import type { Ceilings, Run } from "../../store/runs.ts";
import { stateForm } from "./form.ts";
import { checkEntry, launchRun, newRunId } from "./launch.ts";
import { pinnedScope } from "./pins.ts";
import { loadScope, type ScopeSource } from "./scopes/load.ts";
import { entryState, type Scope } from "./scopes/scope.ts";
import type { Settings } from "./settings.ts";

export interface LaunchRequest {
  lineage?: Lineage;
  input?: string;
  ceilings?: Ceilings;
  model?: string;
  workingDirectory?: string;
  environment?: Record<string, string>;
}

export interface LaunchDefaults {
  budgetUsd?: number;
  workDir: string;
  settingsFor(runId: string): Omit<Settings, "origin" | "launchDir" | "onAsk">;
}

/** The workflow as it is on disk now, if it has a state to begin at. */
export async function loadLaunchable(location: string, source: ScopeSource): Promise<Scope> {
  const scope = await loadScope(location, source);
  checkEntry(scope, entryState(scope));
  return scope;
}

export function launchServed(
  tx: Tx,
  workflowId: string,
  scope: Scope,
  request: LaunchRequest,
  defaults: LaunchDefaults,
): Run {
  const { manifest } = scope;
  const { maxCostUsd, maxSteps, timeoutMs } = request.ceilings ?? {};
  checkInput(workflowId, scope, request.input);
  const runId = newRunId(tx);
  const settings = defaults.settingsFor(runId);
  return launchRun(tx, {
    runId,
    workflowId,
    lineage: request.lineage,
    scope,
    state: entryState(scope),
    input: request.input || undefined,
    budgetUsd: [maxCostUsd ?? 0, manifest.defaultBudgetUsd].find((usd) => usd > 0) ??
      defaults.budgetUsd,
    maxSteps,
    timeoutMs,
    settings: {
      ...settings,
      model: request.model || settings.model,
      launchDir: resolve(
        defaults.workDir,
        request.workingDirectory || manifest.workingDirectory || ".",
      ),
      onAsk: "wait",
      isServed: true,
      manifestEnvironment: manifest.environment,
      environment: request.environment,
    },
  });
}

/** State workflows in a daemon, where a step run may start one. */
export function servedStateForm(defaults: LaunchDefaults): Form {
  return {
    ...stateForm,
    startChild(tx, { parent, stepKey, definitionId, pin, input }) {
      const scope = pinnedScope(tx.store, parent.rootId, String(pin)) as Scope;
      launchServed(
        tx,
        definitionId,
        scope,
        { lineage: { parent, stepKey }, input: textOf(input) },
        defaults,
      );
    },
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
