import { RaylineError } from "../../../base/errors.ts";
import { loadScope, type ScopeSource } from "./load.ts";
import { locate } from "./locator.ts";
import type { PolicyEntry, Scope } from "./scope.ts";

/** Says where the workflow declares that it needs a person, if it does. */
export async function findDeclaredAsk(
  scope: Scope,
  source: ScopeSource,
): Promise<string | undefined> {
  if (scope.kind !== "directory" || !scope.hasManifest) return askInPolicies(scope);
  const seen = new Set([scope.location]);
  const reached = [scope];
  for (const current of reached) {
    const declared = current.manifest.requiresHumanInput;
    if (declared === true) return `requires_human_input is true for ${current.location}`;
    if (declared === false) continue;
    const found = askInPolicies(current);
    if (found !== undefined) return found;
    for (const locator of calledWorkflows(current)) {
      try {
        const { location } = locate(locator, { scope: current });
        if (seen.has(location)) continue;
        seen.add(location);
        reached.push(await loadScope(location, source));
      } catch (error) {
        // The run may never go there. If it does, the agent pauses with this same error.
        if (!(error instanceof RaylineError || error instanceof Deno.errors.NotCapable)) {
          throw error;
        }
      }
    }
  }
  return undefined;
}

function askInPolicies(scope: Scope): string | undefined {
  const ask = policyEntries(scope).find(({ tag }) => tag === "ask");
  return ask && `${ask.stateName} in ${scope.location} allows <ask>`;
}

function calledWorkflows(scope: Scope): string[] {
  return policyEntries(scope)
    .filter(({ tag }) => tag === "call-workflow" || tag === "function-workflow")
    .flatMap(({ target }) => target?.trim() ?? []);
}

function policyEntries(scope: Scope): (PolicyEntry & { stateName: string })[] {
  return Object.values(scope.states).flatMap((state) =>
    state.type === "prompt"
      ? state.policy.map((entry) => ({ ...entry, stateName: state.name }))
      : []
  );
}
