// A scope whose states are files, wherever those came from.

import { join } from "node:path";
import { explain, RaylineError } from "../../../base/errors.ts";
import { isManifest, MANIFEST_FILE, readManifest } from "./manifest.ts";
import { readPrompt } from "./prompt.ts";
import type { Scope, State } from "./scope.ts";
import { documentText, type ScopeFile, scriptText } from "./scope_file.ts";
import { isScriptFile, README_FILE } from "./state_name.ts";
import { parseYaml, type YamlValue } from "./yaml_tree.ts";

/** The scope before any state is added. */
export function emptyScope(location: string, kind: Scope["kind"], files: ScopeFile[]): Scope {
  const document = manifestAmong(files, location);
  const warnings: string[] = [];
  const manifest = readManifest(document, warnings);
  return { location, kind, manifest, hasManifest: document !== undefined, warnings, states: {} };
}

export function manifestAmong(files: ScopeFile[], location: string): YamlValue | undefined {
  const content = files.find(({ name }) => name === MANIFEST_FILE)?.content;
  if (content instanceof RaylineError) throw content;
  const file = `${location}/${MANIFEST_FILE}`;
  const document = content && parseYaml(documentText(content, file), { file, line: 1 });
  return document && isManifest(document) ? document : undefined;
}

export function addStates(scope: Scope, files: ScopeFile[]): Scope {
  const warnings = [...scope.warnings];
  // A README is rarely meant as a prompt, so its warnings are dropped.
  const added = byName(files)
    .map((file) => readState(scope, file, file.name === README_FILE ? [] : warnings));
  const states = byName([...Object.values(scope.states), ...added]);
  return { ...scope, warnings, states: Object.fromEntries(states.map((one) => [one.name, one])) };
}

function readState(scope: Scope, { name, content }: ScopeFile, warnings: string[]): State {
  const file = `${scope.location}/${name}`;
  try {
    if (content instanceof RaylineError) throw content;
    if (!isScriptFile(name)) return readPrompt(name, documentText(content, file), file, warnings);
    const path = scope.kind === "directory" && join(scope.location, name);
    const body = scriptText(content);
    return { type: "script", name, line: 1, bodyLine: 1, body, ...path && { path } };
  } catch (error) {
    if (!(error instanceof RaylineError)) throw error;
    const problem = explain(error);
    warnings.push(problem);
    return { type: "broken", name, line: 1, problem };
  }
}

/** File systems list in any order, and the pin's hash must not depend on it. */
function byName<Named extends { name: string }>(list: Named[]): Named[] {
  return list.toSorted((a, b) => a.name < b.name ? -1 : 1);
}
