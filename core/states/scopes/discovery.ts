import { RaylineError } from "../../errors.ts";
import { readDirectory } from "./directory.ts";
import { manifestAmong } from "./file_scope.ts";
import { kindOf } from "./kind.ts";
import { MAX_FILE_BYTES, MAX_SCOPE_BYTES } from "./limits.ts";
import { MANIFEST_FILE } from "./manifest.ts";
import { inspect, readBytes, type ScopeFile, scriptText, type Wanted } from "./scope_file.ts";
import { parseYaml } from "./yaml_tree.ts";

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
