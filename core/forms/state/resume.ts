import type { Tx } from "../../engine/engine.ts";
import { reopenRun } from "../../engine/runs.ts";
import { explain } from "../../base/errors.ts";
import type { Store } from "../../store/store.ts";
import { loadAgents } from "./agent.ts";
import { pinnedScopes, pinScope } from "./pins.ts";
import { loadScope, type ScopeSource } from "./scopes/load.ts";
import { badWorkflow } from "./scopes/problems.ts";
import { resolveState, type Scope, stateNames, stateOf } from "./scopes/scope.ts";

export interface FreshPins {
  scopes: Scope[];
  /** The states whose text or settings differ from the run's pin. */
  changed: string[];
  warnings: string[];
}

/** Reads the run's workflows as they are now, so that a resume picks up a person's fix. */
export async function reloadScopes(
  store: Store,
  runId: string,
  source: ScopeSource,
): Promise<FreshPins> {
  const fresh: FreshPins = { scopes: [], changed: [], warnings: [] };
  const places = loadAgents(store, runId).filter(({ status }) => status !== "ended")
    .map(({ place }) => place);
  for (const pinned of pinnedScopes(store, runId)) {
    const here = places.filter((place) => place.scope === pinned.location);
    const scope = await loadScope(pinned.location, source, pinned).catch((error: unknown) => {
      if (here.length > 0) throw error;
      // The run may never go back there, so this must not keep it from going on.
      fresh.warnings.push(`Keeping the run's copy of ${pinned.location}: ${explain(error)}`);
      return pinned;
    });
    for (const { state } of here) checkStillThere(scope, state);
    fresh.scopes.push(scope);
    fresh.changed.push(...changedStates(pinned, scope));
  }
  return fresh;
}

export function resumeRun(tx: Tx, runId: string, { scopes }: FreshPins, isForced = false): void {
  for (const scope of scopes) pinScope(tx.store, runId, scope);
  reopenRun(tx, runId, { unknownOutcome: isForced ? "repeat" : "hold" });
}

function checkStillThere(scope: Scope, state: string): void {
  try {
    resolveState(scope, state);
  } catch (error) {
    throw badWorkflow(
      `The run stopped at ${state}, which is gone: ${explain(error)}`,
      "Put the state back, then resume",
    );
  }
}

function changedStates(before: Scope, after: Scope): string[] {
  // A line that is added to a YAML scope moves every state below it, and changes none of them.
  const content = (scope: Scope, name: string) =>
    JSON.stringify(
      stateOf(scope, name),
      (key, value: unknown) => /line$/i.test(key) ? undefined : value,
    );
  const names = new Set([...stateNames(before), ...stateNames(after)]);
  return [...names].filter((name) => content(before, name) !== content(after, name));
}
