import { loadScope, type ScopeSource, withStates } from "../scopes/load.ts";
import type { Scope } from "../scopes/scope.ts";
import { outlineOf, referencesOf } from "./outline.ts";

/** Loads a scope with the states that a run would load only on meeting a tag that names them. */
export async function loadWholeScope(location: string, source: ScopeSource): Promise<Scope> {
  let scope = await loadScope(location, source);
  while (true) {
    const widened = await withStates(scope, namesIn(scope), source);
    if (widened === scope) return scope;
    scope = widened;
  }
}

function namesIn(scope: Scope): string[] {
  return [outlineOf(scope, "unix"), outlineOf(scope, "windows")]
    .flatMap(({ states }) => [...states.values()])
    .flatMap(({ transitions }) => transitions.flatMap(referencesOf))
    .map(({ name }) => name);
}
