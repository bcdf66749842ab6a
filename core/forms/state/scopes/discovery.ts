import { join } from "node:path";
import { RaylineError } from "../../../base/errors.ts";
import { namesIn } from "../../../base/files.ts";
import { manifestAmong } from "./load.ts";
import { kindOf } from "./location.ts";
import { MANIFEST_FILE } from "./manifest.ts";
import { ENTRY_NAMES, isStateFile, withoutExtension } from "./scope.ts";
import {
  inspect,
  MAX_FILE_BYTES,
  MAX_SCOPE_BYTES,
  readBytes,
  readDirectory,
  type ScopeFile,
  scriptText,
  type Wanted,
} from "./scope_file.ts";
import { parseYaml } from "./yaml.ts";

/** A file named so is a test of the workflow beside it, whatever it holds. */
export const TEST_SUFFIX = /\.test\.ya?ml$/i;

const isManifestFile: Wanted = (name) => name === MANIFEST_FILE;

/**
 * Whether `path` is meant as a workflow for the daemon to offer. What is too broken to tell counts
 * as one, so that loading it reports the problem.
 */
export async function isWorkflow(path: string): Promise<boolean> {
  const kind = kindOf(path);
  try {
    const info = inspect(path);
    if (!(kind === "directory" ? info?.isDirectory : info?.isFile)) return false;
    if (kind === "yaml") return !TEST_SUFFIX.test(path) && definesStates(path);
    const files = kind === "zip" ? await zipManifest(path) : readDirectory(path, isManifestFile);
    return manifestAmong(files, path) !== undefined;
  } catch (error) {
    if (error instanceof RaylineError) return true;
    throw error;
  }
}

/**
 * The workflows directly inside `path`, unless it is one itself: those that a daemon would serve
 * from there, and the folders that lack only a manifest for that.
 */
export async function workflowsIn(path: string): Promise<string[]> {
  const isOne = async (path: string) => await isWorkflow(path) || hasEntryFile(path);
  if (kindOf(path) !== "directory" || !inspect(path)?.isDirectory || await isOne(path)) return [];
  const found: string[] = [];
  for (const name of namesIn(path).sort()) {
    if (!name.startsWith(".") && await isOne(join(path, name))) found.push(join(path, name));
  }
  return found;
}

function hasEntryFile(path: string): boolean {
  return inspect(path)?.isDirectory === true &&
    namesIn(path).some((name) => isStateFile(name) && ENTRY_NAMES.includes(withoutExtension(name)));
}

/** Why a folder or a zip is no workflow. Other files are not mistaken for one, so they get no reason. */
export function whySkipped(path: string): string | undefined {
  const kind = kindOf(path);
  if (kind === "zip") return `It has no manifest. Add a ${MANIFEST_FILE} that defines no states`;
  if (!inspect(path)?.isDirectory) return undefined;
  if (kind === "yaml") return "It is a folder with the name of a YAML file. Rename it";
  return inspect(join(path, MANIFEST_FILE))?.isFile
    ? `Its ${MANIFEST_FILE} defines states, so it is no manifest. Move it up into the root`
    : `It has no ${MANIFEST_FILE}. To serve it, add one, which may be empty`;
}

function definesStates(file: string): boolean {
  const text = scriptText(readBytes(file, MAX_FILE_BYTES));
  if (!text.includes("states")) return false;
  try {
    return parseYaml(text, { file, line: 1 }).members?.has("states") ?? false;
  } catch {
    return /^["']?states["']?[ \t]*:/m.test(text);
  }
}

async function zipManifest(path: string): Promise<ScopeFile[]> {
  const bytes = readBytes(path, MAX_SCOPE_BYTES);
  const { readZip, zipHolds } = await import("./zip.ts");
  return await zipHolds(bytes, path, MANIFEST_FILE)
    ? await readZip(bytes, path, isManifestFile)
    : [];
}
