import { basename, extname } from "node:path";
import { RaylineError } from "../../../base/errors.ts";
import {
  documentText,
  MAX_FILE_BYTES,
  MAX_SCOPE_BYTES,
  readBytes,
  readDirectory,
  type ScopeFile,
  type Wanted,
} from "./scope_file.ts";
import { fetchZip } from "./download.ts";
import { addStates, emptyScope, manifestAmong } from "./file_scope.ts";
import { checkHash, hashInName, kindOf } from "./location.ts";
import { MANIFEST_FILE } from "./manifest.ts";
import { type Scope, stateOf } from "./scope.ts";
import { holdsSeparator, isStateFile } from "./state_name.ts";
import { withStateOptions } from "./state_options.ts";
import { readYamlScope } from "./yaml_scope.ts";

export interface ScopeSource {
  /** Where downloaded zips are kept. */
  registryDir: string;
}

/** Reads what is at `location` now. The states that `withStates` gave `previous` are read too. */
export async function loadScope(
  location: string,
  source: ScopeSource,
  previous?: Scope,
): Promise<Scope> {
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
  return withStateOptions(scope, manifestAmong(files, location));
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
