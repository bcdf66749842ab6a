// A loaded workflow, and how a name finds a state in it. A run stores the whole value as its pin,
// so it is plain JSON with no undefined members, and the same files always give the same value.

import { extname } from "node:path";
import * as z from "zod";
import type { RaylineError } from "../../../base/errors.ts";
import type { Predicate } from "../../../base/expressions/predicate.ts";
import { isJsonObject, type JsonObject } from "../../../base/json.ts";
import { LimitName, type NamedLimit } from "../../../base/shared_limits.ts";
import { nearestName } from "../../../base/text.ts";
import { Effect, RetryPolicy } from "../../../engine/retry.ts";
import { BACKEND_NAMES, DEFAULT_BACKEND } from "../../../worker/agents/registry.ts";
import { badWorkflow, quote } from "./problems.ts";

export const PROMPT_EXTENSION = ".md";
/** It has a prompt's extension, but is treated as a state only if a tag names it. */
export const README_FILE = "README.md";
export const UNIX_SCRIPT_EXTENSION = ".sh";
const WINDOWS_SCRIPT_EXTENSIONS: readonly string[] = [".ps1", ".bat"];

const Text = z.string();

const Manifest = z.object({
  name: Text,
  description: Text,
  /** The template of its runs' titles. */
  title: Text.optional(),
  input: z.object({
    mode: z.enum(["optional", "required", "none"]),
    label: Text,
    description: Text,
  }),
  /** 0 when it names none. */
  defaultBudgetUsd: z.number(),
  workingDirectory: Text.optional(),
  /** The workers that run its states, unless one names others. */
  queue: Text.optional(),
  workspace: z.object({ base: Text.optional(), setup: Text.optional() }).optional(),
  /** With every `${NAME}` as written. */
  environment: z.record(Text, Text),
  requiresHumanInput: z.literal(["auto", true, false]),
  /** The state that runs at every ending, as it is written. */
  finally: z.string().optional(),
  backend: z.object({ name: z.enum(BACKEND_NAMES), options: z.custom<JsonObject>(isJsonObject) })
    .optional(),
});
export type Manifest = z.infer<typeof Manifest>;

const StateBase = z.object({
  /** With its extension. */
  name: Text,
  /** Where it begins in its file. */
  line: z.int(),
  /** Where its body begins. Unset if YAML folds the body, whose lines are then not the file's. */
  bodyLine: z.int().optional(),
  /** The line of each key of its frontmatter or YAML mapping, unknown keys too. */
  keyLine: z.record(Text, z.int()).optional(),
  timeoutSeconds: z.number().optional(),
  retry: RetryPolicy.optional(),
  effect: Effect.optional(),
  limit: LimitName.optional(),
  queue: Text.optional(),
});

const PolicyEntry = z.object({
  tag: Text,
  target: Text.optional(),
  payload: Text.optional(),
  /** Only in a state that has `output`. */
  when: z.custom<Predicate>(isJsonObject).optional(),
  /** Every other key. */
  attributes: z.record(Text, Text),
  line: z.int(),
});
export type PolicyEntry = z.infer<typeof PolicyEntry>;

const State = z.discriminatedUnion("type", [
  // Only a directory's scripts are files of their own, and so have a path.
  StateBase.extend({ type: z.literal("script"), body: Text, path: Text.optional() }),
  StateBase.extend({
    type: z.literal("prompt"),
    body: Text,
    /** Empty allows every transition. */
    policy: z.array(PolicyEntry),
    model: Text.optional(),
    effort: Text.optional(),
    /** Turns permissions on for this state, even in a run that skips them. */
    permissions: z.literal("ask").optional(),
    forceImplicit: z.boolean(),
    /** Read it through `backendOf`. */
    backend: Manifest.shape.backend,
    /** All that its agent may use, as its backend spells them. */
    tools: z.array(Text).optional(),
    /** A JSON Schema. The answer is then JSON, and no tag is looked for. */
    output: z.custom<JsonObject>(isJsonObject).optional(),
  }),
  // A file that cannot run. It affects only an agent that reaches it.
  StateBase.extend({ type: z.literal("broken"), problem: Text }),
]);
export type State = z.infer<typeof State>;
export type StateOptions = Pick<State, "timeoutSeconds" | "retry" | "effect" | "limit" | "queue">;
export type ScriptState = Extract<State, { type: "script" }>;
export type PromptState = Extract<State, { type: "prompt" }>;

export const Scope = z.object({
  /** An absolute path or a URL. */
  location: Text,
  kind: z.enum(["directory", "zip", "yaml", "url"]),
  manifest: Manifest,
  /** Always true of a YAML scope, which is its own manifest. */
  hasManifest: z.boolean(),
  warnings: z.array(Text),
  /** By file name. Read it through `stateOf`, which does not mistake `constructor` for a state. */
  states: z.record(Text, State),
});
export type Scope = z.infer<typeof Scope>;

export const ENTRY_NAMES: readonly string[] = ["1_START", "START"];

export function namedLimitsOf({ states }: Scope): NamedLimit[] {
  return Object.values(states).flatMap(({ name, limit }) =>
    limit ? { step: name, name: limit } : []
  );
}

export function stateOf(scope: Scope, fileName: string): State | undefined {
  return Object.hasOwn(scope.states, fileName) ? scope.states[fileName] : undefined;
}

/** A prompt that names the manifest's backend, and gives no options, has the manifest's. */
export function backendOf(
  manifest: Manifest | undefined,
  { backend }: Pick<PromptState, "backend"> = {},
): NonNullable<Manifest["backend"]> {
  const usual = manifest?.backend ?? { name: DEFAULT_BACKEND, options: {} };
  const isOwn = backend && (backend.name !== usual.name || Object.keys(backend.options).length > 0);
  return isOwn ? backend : usual;
}

export function stateNames(scope: Scope): string[] {
  return Object.keys(scope.states);
}

/** The file names that `name` can stand for. It resolves when there is exactly one. */
export function statesCalled(scope: Scope, name: string, platform: Platform = "unix"): string[] {
  const isThere = (fileName: string): boolean => stateOf(scope, fileName) !== undefined;
  if (scope.kind !== "yaml" && extname(name) !== "") {
    return isThere(name) && runsOn(platform, name) ? [name] : [];
  }
  return [PROMPT_EXTENSION, ...SCRIPT_EXTENSIONS[platform]]
    .map((extension) => stemOf(name) + extension).filter(isThere);
}

export function resolveState(scope: Scope, name: string): string {
  const [found, rival] = statesCalled(scope, name);
  if (found === undefined) throw noSuchState(scope, name);
  if (rival === undefined) return found;
  throw badWorkflow(
    `State ${quote(name)} is ambiguous: ${scope.location} has both ${found} and ${rival}`,
    "Write the name with its extension, or rename one of the two",
  );
}

export function entryState(scope: Scope): string {
  const found = ENTRY_NAMES.flatMap((name) => statesCalled(scope, name));
  if (found.length === 1) return found[0]!;
  const nameOne = `name the state to begin at, as in ${scope.location}/STATE`;
  throw found.length === 0
    ? badWorkflow(`${scope.location} has no entry state`, `Add START or 1_START, or ${nameOne}`)
    : badWorkflow(
      `${scope.location} has more than one entry state: ${found.join(", ")}`,
      `Keep one of them, or ${nameOne}`,
    );
}

export function stemOf(name: string): string {
  return isStateFile(name) ? withoutExtension(name) : name;
}

function noSuchState(scope: Scope, name: string): RaylineError {
  if (holdsSeparator(name)) {
    return badWorkflow(
      `State ${quote(name)} is a path, not a name`,
      "Name a state of this workflow, or enter another with a tag such as <call-workflow>",
    );
  }
  const asked = (extension: string): boolean =>
    scope.kind === "yaml" || name === stemOf(name) || name.endsWith(extension);
  const isForWindows = WINDOWS_SCRIPT_EXTENSIONS
    .some((extension) => asked(extension) && stateOf(scope, stemOf(name) + extension));
  if (isForWindows) {
    return badWorkflow(
      `State ${quote(name)} in ${scope.location} is a Windows script, which cannot run here`,
      "Use a bash version of it",
    );
  }
  const runnable = stateNames(scope).filter((file) => statesCalled(scope, file).length > 0);
  const byStem = new Map(runnable.map((file) => [withoutExtension(file), file]));
  const nearest = nearestName(stemOf(name), byStem.keys());
  return badWorkflow(
    `State ${quote(name)} does not exist in ${scope.location}`,
    nearest === undefined
      ? "Correct the name, or add the state"
      : `Did you mean ${byStem.get(nearest)}?`,
  );
}

/** Runs are always on Unix. The authoring tools can look at a workflow as Windows would. */
export type Platform = "unix" | "windows";

const SCRIPT_EXTENSIONS: Record<Platform, readonly string[]> = {
  unix: [UNIX_SCRIPT_EXTENSION],
  windows: WINDOWS_SCRIPT_EXTENSIONS,
};

export function runsOn(platform: Platform, name: string): boolean {
  return !isScriptFile(name) || SCRIPT_EXTENSIONS[platform].includes(extname(name));
}

export function isScriptFile(name: string): boolean {
  const extension = extname(name);
  return extension === UNIX_SCRIPT_EXTENSION || WINDOWS_SCRIPT_EXTENSIONS.includes(extension);
}

/** Whether a file is a state by its name alone. Any other is one only once a tag names it. */
export function isStateFile(name: string): boolean {
  return extname(name) === PROMPT_EXTENSION || isScriptFile(name);
}

export function withoutExtension(name: string): string {
  return name.slice(0, name.length - extname(name).length);
}

export function holdsSeparator(name: string): boolean {
  return name.includes("/") || name.includes("\\");
}
