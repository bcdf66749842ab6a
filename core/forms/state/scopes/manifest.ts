import * as z from "zod";
import type { Json, JsonObject } from "../../../base/json.ts";
import { didYouMean } from "../../../base/text.ts";
import { titleFlaw } from "../../../base/title.ts";
import { BACKEND_NAMES, BACKENDS } from "../../../worker/agents/registry.ts";
import { noteAt, type Position, problemAt, quote } from "./problems.ts";
import { type Manifest, type Scope, stateNames, statesCalled, stemOf } from "./scope.ts";
import { readQueue } from "./state_options.ts";
import { Fields, type YamlValue } from "./yaml.ts";

export const MANIFEST_FILE = "workflow.yaml";

export const MANIFEST_KEYS = [
  "name",
  "description",
  "title",
  "input",
  "default_budget",
  "working_directory",
  "workspace",
  "queue",
  "environment",
  "requires_human_input",
  "backend",
  "finally",
  "states",
  "state_options",
];

export const InputMode = z.enum(["optional", "required", "none"]);
const BackendName = z.enum(BACKEND_NAMES);
export const HumanInput = z.literal(["auto", "true", "false", true, false]);

/** A `workflow.yaml` that defines states is a workflow of its own, not its folder's manifest. */
export function isManifest({ members }: YamlValue): boolean {
  return !members?.has("states") && !members?.has("initial_state");
}

/** Without a document, this gives the defaults. */
export function readManifest(document: YamlValue | undefined, warnings: string[]): Manifest {
  const fields = new Fields(document, "the manifest");
  const id = fields.members.get("id");
  if (id) {
    const cause = `a manifest cannot set "id": the name of the file or folder is the id`;
    throw problemAt(id, cause, "Delete that line");
  }
  fields.warnOfUnknownKeys(MANIFEST_KEYS, warnings);
  const budgetUsd = fields.parsed("default_budget", z.number(), "a number of US dollars");
  const human = fields.parsed("requires_human_input", HumanInput, "auto, true or false") ?? "auto";
  const workingDirectory = fields.text("working_directory");
  const workspace = readWorkspace(fields, warnings);
  const backend = readBackend(fields, warnings);
  const cleanup = fields.text("finally");
  const input = readInput(new Fields(fields.get("input"), "input"), warnings);
  const title = readTitle(fields, input, warnings);
  return {
    name: fields.text("name") ?? "",
    description: fields.text("description") ?? "",
    ...title && { title },
    input,
    defaultBudgetUsd: Math.max(0, budgetUsd ?? 0),
    ...workingDirectory && { workingDirectory },
    ...workspace && { workspace },
    ...readQueue(fields),
    environment: readEnvironment(fields.get("environment")),
    requiresHumanInput: human === "auto" ? human : String(human) === "true",
    ...cleanup && { finally: cleanup },
    ...backend && { backend },
  };
}

/** Throws unless `finally` names one state, which would otherwise show only when a run ends. */
export function checkFinally(scope: Scope, manifest: YamlValue | undefined): Scope {
  const name = scope.manifest.finally;
  const found = name === undefined ? undefined : statesCalled(scope, name);
  if (name === undefined || found?.length === 1) return scope;
  const at = manifest!.members!.get("finally")!;
  if (found?.length) {
    const cause = `finally names ${quote(name)}, which may be ${found.join(" or ")}`;
    throw problemAt(at, cause, "Write the name with its extension");
  }
  const fix = didYouMean(name, stateNames(scope).map(stemOf)) ?? "Add that state";
  throw problemAt(at, `finally names ${quote(name)}, which is no state`, fix);
}

function readTitle(
  fields: Fields,
  input: Manifest["input"],
  warnings: string[],
): string | undefined {
  const at = fields.members.get("title");
  if (!at) return undefined;
  const fix = 'Write it in quotes, like title: "#${input.number} ${input.title}"';
  if (at.comment?.includes("${") && !at.comment.startsWith(" ")) {
    throw problemAt(at, "YAML takes the title's # for the start of a comment", fix);
  }
  const title = fields.text("title") ?? "";
  const flaw = titleFlaw(title);
  if (flaw) throw problemAt(at, `title ${flaw}`, fix);
  if (input.mode === "none" && title.includes("${")) {
    warnings.push(noteAt(at, "title reads the input, but this workflow takes none"));
  }
  return title;
}

function readInput(fields: Fields, warnings: string[]): Manifest["input"] {
  fields.warnOfUnknownKeys(["mode", "label", "description"], warnings);
  return {
    mode: fields.parsed("mode", InputMode, "optional, required or none") ?? "optional",
    label: fields.text("label") ?? "",
    description: fields.text("description") ?? "",
  };
}

export function readEnvironment(mapping: YamlValue | undefined): Record<string, string> {
  const fields = new Fields(mapping, "environment");
  return Object.fromEntries([...fields.members].map(([name, value]) => {
    if (name === "" || name.includes("=") || (name + value.text).includes("\0")) {
      const cause = `no process can have the variable ${quote(name)}`;
      throw problemAt(value, cause, "Give it a name without =, and remove any NUL character");
    }
    return [name, fields.text(name) ?? ""];
  }));
}

function readWorkspace(manifest: Fields, warnings: string[]): Manifest["workspace"] {
  const workspace = manifest.get("workspace");
  const Kind = z.literal("worktree");
  if (!workspace?.members) return manifest.parsed("workspace", Kind, "worktree") && {};
  const fields = new Fields(workspace, "workspace");
  fields.warnOfUnknownKeys(["kind", "base", "setup"], warnings);
  if (!fields.parsed("kind", Kind, "worktree")) {
    throw problemAt(workspace, "workspace has no kind", "Add kind: worktree");
  }
  const [base, setup] = [fields.text("base"), fields.text("setup")];
  if (base?.includes("\0")) throw fields.invalid("base", "a branch, a tag or a commit");
  return { ...base && { base }, ...setup && { setup } };
}

/** Of a manifest, or of one prompt. */
export function readBackend(manifest: Fields, warnings: string[]): Manifest["backend"] {
  const backend = manifest.get("backend");
  if (!backend?.members) {
    const name = manifest.parsed("backend", BackendName, BACKEND_NAMES.join(" or "));
    if (backend && name === "acp") throw noCommand(backend);
    return name && { name, options: {} };
  }
  const fields = new Fields(backend, "backend");
  const name = fields.parsed("name", BackendName, BACKEND_NAMES.join(" or "));
  if (!name) {
    throw problemAt(
      backend,
      "backend has no name",
      `Add name: ${BACKEND_NAMES.join(" or name: ")}`,
    );
  }
  const options = fields.get("options");
  if (options && !options.members) throw fields.invalid("options", "a mapping");
  const known = BACKENDS[name].options;
  // Left out, `mode: read-only` or `no_tools` would leave the agent unrestricted.
  const misplaced = Object.keys(known).find((key) => key !== "command" && fields.get(key));
  if (misplaced) {
    const cause = `${misplaced} is an option of the backend ${name}`;
    throw problemAt(backend, cause, `Move it under options: { ${misplaced}: ... }`);
  }
  fields.warnOfUnknownKeys(["name", "command", "options"], warnings);
  const read = readOptions(new Fields(options, "backend.options"), known, warnings);
  const { command: Command } = known;
  if (Command && fields.get("command")) {
    read.command = fields.parsed("command", Command, Command.description ?? "valid") ?? null;
  } else if (fields.get("command")) {
    throw problemAt(backend, `the backend ${name} takes no command`, "Use name: acp, or remove it");
  }
  if (Command && !read.command) throw noCommand(backend);
  return { name, options: read };
}

function noCommand(backend: Position): Error {
  const fix = "Write backend: { name: acp, command: [my-agent, --acp] }";
  return problemAt(backend, "the backend acp has no command", fix);
}

function readOptions(
  fields: Fields,
  known: Record<string, z.ZodType<Json>>,
  warnings: string[],
): JsonObject {
  fields.warnOfUnknownKeys(Object.keys(known), warnings);
  return Object.fromEntries(
    Object.entries(known).filter(([key]) => fields.get(key))
      .map(([key, schema]) => [key, fields.parsed(key, schema, schema.description ?? "valid")]),
  );
}
