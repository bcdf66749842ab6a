import { join } from "node:path";
import { RaylineError } from "../../../base/errors.ts";
import { inMiB, MAX_FILE_BYTES, MAX_SCOPE_BYTES, MAX_SCOPE_FILES } from "./limits.ts";
import { problemAt, unreadable } from "./problems.ts";
import { inspect, noWorkflowAt, readBytes, type ScopeFile, type Wanted } from "./scope_file.ts";

export function readDirectory(directory: string, wanted: Wanted): ScopeFile[] {
  const files: ScopeFile[] = [];
  let totalBytes = 0;
  for (const entry of list(directory)) {
    const content = wanted(entry.name) ? contentOf(join(directory, entry.name)) : undefined;
    if (!content) continue;
    files.push({ name: entry.name, content });
    if (content instanceof Uint8Array) totalBytes += content.length;
    if (files.length > MAX_SCOPE_FILES || totalBytes > MAX_SCOPE_BYTES) {
      throw problemAt(
        { file: directory },
        `has more than ${MAX_SCOPE_FILES} states, or more than ${inMiB(MAX_SCOPE_BYTES)} of them`,
        "Move the files that are not states into a subfolder",
      );
    }
  }
  return files;
}

function list(directory: string): Deno.DirEntry[] {
  if (!inspect(directory)?.isDirectory) throw noWorkflowAt(directory);
  try {
    return [...Deno.readDirSync(directory)];
  } catch (error) {
    throw unreadable(directory, error);
  }
}

/** Nothing for a subfolder, whatever it is called. */
function contentOf(path: string): ScopeFile["content"] | undefined {
  try {
    const info = inspect(path);
    if (!info) return problemAt({ file: path }, "is a link to nothing", "Repair or delete it");
    return info.isDirectory ? undefined : readBytes(path, MAX_FILE_BYTES);
  } catch (error) {
    if (error instanceof RaylineError) return error;
    throw error;
  }
}
