// Checks of what a state is and how it is set up.

import { backendNamed } from "../../worker/agents/registry.ts";
import { implicitTag } from "../../forms/state/language/policy.ts";
import { didYouMean } from "../../base/text.ts";
import { quote, readNote } from "../../forms/state/scopes/problems.ts";
import { PROMPT_KEYS } from "../../forms/state/scopes/prompt.ts";
import {
  type PromptState,
  type Scope,
  type State,
  stemOf,
} from "../../forms/state/scopes/scope.ts";
import { STATE_KEYS } from "../../forms/state/scopes/yaml_scope.ts";
import type { StateFindings } from "./finding.ts";

export function* checkSettings(state: State, scope: Scope): StateFindings {
  yield* checkKeys(state, scope.kind === "yaml" ? STATE_KEYS : PROMPT_KEYS);
  if (state.type === "broken") {
    const { line = state.line, text } = readNote(state.problem, `${scope.location}/${state.name}`);
    yield { check: "frontmatter-parse-error", line, text };
  } else if (state.type === "script") {
    const text = "a script is not run, so only the tags spelled out in it are checked";
    yield { check: "script-state-no-static-analysis", line: state.line, text };
  } else {
    yield* checkModelSettings(state, scope);
    yield* checkImplicit(state);
    yield* checkEntriesAreUsed(state);
  }
}

function* checkKeys({ keyLine = {} }: State, known: readonly string[]): StateFindings {
  for (const [key, line] of Object.entries(keyLine)) {
    if (known.includes(key)) continue;
    const text = `the key ${quote(key)} is ignored. ${didYouMean(key, known) ?? "Remove it"}`;
    yield { check: "unknown-field", line, text };
  }
}

function* checkModelSettings(state: PromptState, { manifest }: Scope): StateFindings {
  const { efforts, modelProblem } = backendNamed(manifest.backend?.name);
  const { effort, model } = state;
  if (effort !== undefined && efforts && !efforts.includes(effort)) {
    const text = `effort cannot be ${quote(effort)}. Use one of ${efforts.join(", ")}`;
    yield { check: "invalid-effort", line: lineOf("effort", state), text };
  }
  const problem = model === undefined ? undefined : modelProblem?.(model);
  if (problem) {
    const text = `the model ${quote(model!)} ${problem}`;
    yield { check: "invalid-model", line: lineOf("model", state), text };
  }
}

function* checkImplicit(state: PromptState): StateFindings {
  const implicit = implicitTag(state.policy);
  if (state.forceImplicit && !implicit) {
    const text = "force_implicit has no single transition to take. " +
      "Allow exactly one, with a target or a result's payload, or remove the key";
    yield { check: "force-implicit-invalid", line: lineOf("force_implicit", state), text };
  } else if (implicit && !state.forceImplicit) {
    const text = `an answer with no tag takes <${implicit.name}> ${quote(implicit.content)}`;
    yield { check: "implicit-transition", line: lineOf("allowed_transitions", state), text };
  }
}

function* checkEntriesAreUsed({ policy, body }: PromptState): StateFindings {
  if (policy.length < 2) return;
  for (const { target, line } of policy) {
    if (target === undefined || body.includes(stemOf(target.trim()))) continue;
    const text = `${quote(target)} is allowed, but the prompt never mentions it. ` +
      "Tell the model when to go there, or remove the entry";
    yield { check: "unused-allowed-transition", line, text };
  }
}

function lineOf(key: string, { keyLine, line }: State): number {
  return keyLine?.[key] ?? line;
}
