import type { JsonObject } from "../../base/json.ts";
import type { Manifest } from "../../forms/state/scopes/scope.ts";

/** A manifest under the keys that an author writes, without what is the default anyway. */
export function fieldsOf(manifest: Manifest): JsonObject {
  const { name, description, defaultBudgetUsd, workingDirectory, environment, backend } = manifest;
  const input = {
    ...manifest.input.mode !== "optional" && { mode: manifest.input.mode },
    ...manifest.input.label && { label: manifest.input.label },
    ...manifest.input.description && { description: manifest.input.description },
  };
  return {
    ...name && { name },
    ...description && { description },
    ...hasMembers(input) && { input },
    ...defaultBudgetUsd > 0 && { default_budget: defaultBudgetUsd },
    ...workingDirectory && { working_directory: workingDirectory },
    ...hasMembers(environment) && { environment },
    ...manifest.requiresHumanInput !== "auto" &&
      { requires_human_input: manifest.requiresHumanInput },
    ...backend && { backend: hasMembers(backend.options) ? backend : backend.name },
  };
}

function hasMembers(object: object): boolean {
  return Object.keys(object).length > 0;
}
