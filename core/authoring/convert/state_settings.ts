import type { JsonObject } from "../../base/json.ts";
import { isTagName, STATE_ATTRIBUTES, TAG_CONTENT } from "../../base/tags/tags.ts";
import type { PolicyEntry, PromptState, ScriptState } from "../../forms/state/scopes/scope.ts";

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
