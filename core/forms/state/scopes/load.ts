import { checkNamedLimits, type SharedLimit } from "../../../base/shared_limits.ts";
import { namedLimitsOf } from "./scope.ts";
import { basename, extname, join } from "node:path";
import { explain, RaylineError } from "../../../base/errors.ts";
import { fetchZip } from "./download.ts";
import { checkHash, hashInName, kindOf } from "./location.ts";
import { checkFinally, isManifest, MANIFEST_FILE, readManifest } from "./manifest.ts";
import { readPrompt } from "./prompt.ts";
import {
  holdsSeparator,
  isScriptFile,
  isStateFile,
  README_FILE,
  type Scope,
  type State,
  stateOf,
} from "./scope.ts";
import {
  documentText,
  MAX_FILE_BYTES,
  MAX_SCOPE_BYTES,
  readBytes,
  readDirectory,
  type ScopeFile,
  scriptText,
  type Wanted,
} from "./scope_file.ts";
import { withStateOptions } from "./state_options.ts";
import { parseYaml, type YamlValue } from "./yaml.ts";
import { readYamlScope } from "./yaml_scope.ts";

export interface ScopeSource {
  /** Where downloaded zips are kept. */
  registryDir: string;
  /** If set, a workflow with a state that names any other limit is refused. */
  limits?: SharedLimit[];
}

/** Reads what is at `location` now. The states that `withStates` gave `previous` are read too. */
export async function loadScope(
  location: string,
  source: ScopeSource,
  previous?: Scope,
): Promise<Scope> {
  const scope = await readScope(location, source, previous);
  if (source.limits) checkNamedLimits(source.limits, basename(location), namedLimitsOf(scope));
  return scope;
}

async function readScope(location: string, source: ScopeSource, previous?: Scope): Promise<Scope> {
  const kind = kindOf(location);
  if (kind === "yaml") {
    return readYamlScope(location, documentText(readBytes(location, MAX_FILE_BYTES), location));
  }
  const isState: Wanted = (name) =>
    isStateFile(name) ? !isSidecar(name) : previous !== undefined && !!stateOf(previous, name);
  const files = await readFiles(
    location,
    source,
    (name) => isState(name) || name === MANIFEST_FILE,
  );
  const scope = addStates(
    emptyScope(location, kind, files),
    files.filter(({ name }) => isState(name)),
  );
  const manifest = manifestAmong(files, location);
  return checkFinally(withStateOptions(scope, manifest), manifest);
}

/**
 * Adds the files among `names` that run as prompts only because a tag asks for them, such as
 * `NOTES.txt`. Loading those up front would put every helper file into the pin.
 */
export async function withStates(
  scope: Scope,
  names: readonly string[],
  source: ScopeSource,
): Promise<Scope> {
  if (scope.kind === "yaml") return scope;
  const missing = new Set(
    names.filter((name) =>
      extname(name) !== "" && !isStateFile(name) && !holdsSeparator(name) && !stateOf(scope, name)
    ),
  );
  if (missing.size === 0) return scope;
  try {
    const files = await readFiles(scope.location, source, (name) => missing.has(name));
    return files.length === 0 ? scope : addStates(scope, files);
  } catch (error) {
    // A pinned scope's files may be gone. The name then fails to resolve, with a clearer error.
    if (error instanceof RaylineError) return scope;
    throw error;
  }
}

/** The names of all that a directory or zip holds, states or not. */
export async function listFiles(location: string, source: ScopeSource): Promise<string[]> {
  const names: string[] = [];
  await readFiles(location, source, (name) => (names.push(name), false));
  return names;
}

async function readFiles(
  location: string,
  source: ScopeSource,
  wanted: Wanted,
): Promise<ScopeFile[]> {
  const kind = kindOf(location);
  if (kind === "directory") return readDirectory(location, wanted);
  const bytes = kind === "url" ? await fetchZip(location, source.registryDir) : localZip(location);
  const { readZip } = await import("./zip.ts");
  return await readZip(bytes, location, wanted);
}

function localZip(path: string): Uint8Array {
  const bytes = readBytes(path, MAX_SCOPE_BYTES);
  const hash = hashInName(basename(path), path);
  if (hash !== undefined) checkHash(bytes, hash, path);
  return bytes;
}

/** macOS and Emacs leave such files beside a state, with the same extension. */
function isSidecar(name: string): boolean {
  return name.startsWith("._") || name.startsWith(".#");
}

// A scope whose states are files, wherever those came from.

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
    if (!isScriptFile(name)) {
      return readPrompt(name, documentText(content, file), file, scope.manifest, warnings);
    }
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
