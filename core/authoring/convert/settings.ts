import type { JsonObject } from "../../base/json.ts";
import type {
  Manifest,
  PolicyEntry,
  PromptState,
  ScriptState,
} from "../../forms/state/scopes/scope.ts";
import { isTagName, STATE_ATTRIBUTES, TAG_CONTENT } from "../../base/tags/tags.ts";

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

type Rename = (stateName: string) => string;

/** A state's settings under the keys that an author writes. `rename` respells a policy's states. */
export function settingsOf(
  state: PromptState | ScriptState,
  rename: Rename = (name) => name,
): JsonObject {
  const { timeoutSeconds: timeout, retry, effect } = state;
  const options = {
    ...timeout !== undefined && { timeout },
    ...retry && { retry },
    ...effect && { effect },
  };
  if (state.type === "script") return options;
  const { model, effort, policy, forceImplicit } = state;
  return {
    ...options,
    ...model && { model },
    ...effort && { effort },
    ...policy.length > 0 && { allowed_transitions: policy.map((one) => entryOf(one, rename)) },
    ...forceImplicit && { force_implicit: true },
  };
}

function entryOf({ tag, target, payload, attributes }: PolicyEntry, rename: Rename): JsonObject {
  const targetsState = isTagName(tag) && TAG_CONTENT[tag] === "state";
  const renamed = Object.entries(attributes)
    .map(([key, value]) => [key, STATE_ATTRIBUTES.includes(key) ? rename(value) : value]);
  return {
    tag,
    ...target !== undefined && { target: targetsState ? rename(target) : target },
    ...payload !== undefined && { payload },
    ...Object.fromEntries(renamed),
  };
}
