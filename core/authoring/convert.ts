// Writes a scope of files as one YAML scope.

import { extname } from "node:path";
import { Scalar, stringify } from "yaml";
import { RaylineError } from "../base/errors.ts";
import type { Json, JsonObject } from "../base/json.ts";
import { isTagName, STATE_ATTRIBUTES, TAG_CONTENT } from "../base/tags/tags.ts";
import { distancesFrom, type Outline, outlineOf } from "../forms/state/analysis/outline.ts";
import { MANIFEST_FILE } from "../forms/state/scopes/manifest.ts";
import { badWorkflow, quote } from "../forms/state/scopes/problems.ts";
import {
  ENTRY_NAMES,
  isStateFile,
  type Manifest,
  type PolicyEntry,
  type PromptState,
  README_FILE,
  type Scope,
  type ScriptState,
  stateOf,
  stemOf,
} from "../forms/state/scopes/scope.ts";

/** The files of one name: a prompt, or a script for each platform. */
type Variants = (PromptState | ScriptState)[];

export function toYamlScope(scope: Scope): string {
  const outlines = [outlineOf(scope, "unix"), outlineOf(scope, "windows")];
  const variants = variantsByName(scope, outlines);
  const entries = ENTRY_NAMES.filter((name) => variants.has(name));
  if (entries.length !== 1) {
    throw entries.length === 0
      ? badWorkflow(`${scope.location} has no entry state`, "Add START or 1_START")
      : badWorkflow(`${scope.location} has both entry states, START and 1_START`, "Keep one");
  }
  const states = new Map(
    inReadingOrder([...variants.keys()], outlines)
      .map((name) => [name, mappingOf(variants.get(name)!)]),
  );
  // Folding would move the line breaks of a policy's input, and aliases only puzzle a reader.
  return stringify({ ...fieldsOf(scope.manifest), states }, {
    lineWidth: 0,
    aliasDuplicateObjects: false,
  });
}

/** The scope's files that are not carried over into the YAML scope. */
export function leftBehind(scope: Scope, fileNames: string[]): string[] {
  const isCarriedOver = (name: string): boolean =>
    stateOf(scope, name) !== undefined || (name === MANIFEST_FILE && scope.hasManifest);
  return fileNames.filter((name) => name !== README_FILE && !isCarriedOver(name)).sort();
}

function variantsByName(scope: Scope, outlines: Outline[]): Map<string, Variants> {
  const files = new Set(outlines.flatMap(({ states }) => [...states.keys()]));
  const states = [...files].map((file) => {
    const state = stateOf(scope, file)!;
    if (state.type !== "broken") return state;
    throw new RaylineError({ code: "bad_workflow", message: state.problem });
  });
  const byName = Map.groupBy(states, ({ name }) => stemOf(name));
  for (const [name, variants] of byName) {
    if (variants.length === 1 || variants.every(({ type }) => type === "script")) continue;
    const files = variants.map((state) => state.name).join(" and ");
    throw badWorkflow(
      `State ${quote(name)} is both a prompt and a script in ${scope.location}: ${files}`,
      "Rename one, since a YAML state is one or the other",
    );
  }
  return byName;
}

function inReadingOrder(names: string[], outlines: Outline[]): string[] {
  const distances = new Map<string, number>();
  const distanceOf = (name: string): number => distances.get(name) ?? names.length;
  for (const outline of outlines) {
    for (const [file, distance] of distancesFrom(outline, outline.entries)) {
      distances.set(stemOf(file), Math.min(distance, distanceOf(stemOf(file))));
    }
  }
  return names.toSorted((a, b) => distanceOf(a) - distanceOf(b) || (a < b ? -1 : 1));
}

function mappingOf(variants: Variants): object {
  const bodies = variants.map(({ type, name, body }) => [
    type === "prompt" ? "prompt" : extname(name).slice(1),
    literalBlock(body),
  ]);
  return { ...settingsOf(variants[0]!, bareName), ...Object.fromEntries(bodies) };
}

/** `A.md.sh` keeps its extension, since a YAML scope would take `A.md` for `A`. */
function bareName(stateName: string): string {
  const stem = stemOf(stateName.trim());
  return isStateFile(stem) ? stateName : stem;
}

function literalBlock(body: string): Scalar<string> {
  // An empty body would count as absent, and the whole file would be refused.
  const scalar = new Scalar(body || "\n");
  // A block cannot tell blank lines from indentation when it holds nothing else.
  scalar.type = body.trim() === "" ? Scalar.QUOTE_DOUBLE : Scalar.BLOCK_LITERAL;
  return scalar;
}

/** A manifest under the keys that an author writes, without what is the default anyway. */
function fieldsOf(manifest: Manifest): JsonObject {
  const { name, description, defaultBudgetUsd, workingDirectory, environment, backend } = manifest;
  const { workspace } = manifest;
  const input = {
    ...manifest.input.mode !== "optional" && { mode: manifest.input.mode },
    ...manifest.input.label && { label: manifest.input.label },
    ...manifest.input.description && { description: manifest.input.description },
  };
  return {
    ...name && { name },
    ...description && { description },
    ...manifest.title && { title: manifest.title },
    ...hasMembers(input) && { input },
    ...defaultBudgetUsd > 0 && { default_budget: defaultBudgetUsd },
    ...workingDirectory && { working_directory: workingDirectory },
    ...workspace &&
      { workspace: hasMembers(workspace) ? { kind: "worktree", ...workspace } : "worktree" },
    ...hasMembers(environment) && { environment },
    ...manifest.requiresHumanInput !== "auto" &&
      { requires_human_input: manifest.requiresHumanInput },
    ...manifest.finally && { finally: bareName(manifest.finally) },
    ...backend && { backend: backendField(backend) },
  };
}

function backendField(backend: NonNullable<Manifest["backend"]>): Json {
  return hasMembers(backend.options) ? backend : backend.name;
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
  const { timeoutSeconds: timeout, retry, effect, limit } = state;
  const options = {
    ...timeout !== undefined && { timeout },
    ...retry && { retry },
    ...effect && { effect },
    ...limit && { limit },
  };
  if (state.type === "script") return options;
  const { model, effort, permissions, policy, forceImplicit, backend, tools, output } = state;
  return {
    ...options,
    ...backend && { backend: backendField(backend) },
    ...tools && { tools },
    ...output && { output },
    ...model && { model },
    ...effort && { effort },
    ...permissions && { permissions },
    ...policy.length > 0 && { allowed_transitions: policy.map((one) => entryOf(one, rename)) },
    ...forceImplicit && { force_implicit: true },
  };
}

function entryOf(
  { tag, target, payload, when, attributes }: PolicyEntry,
  rename: Rename,
): JsonObject {
  const targetsState = isTagName(tag) && TAG_CONTENT[tag] === "state";
  const renamed = Object.entries(attributes)
    .map(([key, value]) => [key, STATE_ATTRIBUTES.includes(key) ? rename(value) : value]);
  return {
    tag,
    ...target !== undefined && { target: targetsState ? rename(target) : target },
    ...payload !== undefined && { payload },
    ...Object.fromEntries(renamed),
    ...when && { when: when as JsonObject },
  };
}
