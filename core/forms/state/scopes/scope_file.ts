// Reading a scope's files from disk, within limits.

import { join } from "node:path";
import { MiB } from "../../../base/limits.ts";
import { RaylineError } from "../../../base/errors.ts";
import { statIfThere } from "../../../base/files.ts";
import { badWorkflow, problemAt, unreadable } from "./problems.ts";

/** One state, manifest or YAML scope. */
export const MAX_FILE_BYTES = 8 * MiB;
/** A directory's states together; a zip, both packed and unpacked; a download. */
export const MAX_SCOPE_BYTES = 64 * MiB;
/** A directory's states, or a zip's entries. */
export const MAX_SCOPE_FILES = 10_000;

export function inMiB(bytes: number): string {
  return `${bytes / MiB} MiB`;
}

/** A file of a directory or zip: its bytes, or why they cannot be had. */
export interface ScopeFile {
  name: string;
  content: Uint8Array | RaylineError;
}

/** Picks the files to read, by name. */
export type Wanted = (name: string) => boolean;

export function inspect(path: string): Deno.FileInfo | undefined {
  try {
    return statIfThere(path);
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function readBytes(path: string, maxBytes: number): Uint8Array {
  const info = inspect(path);
  if (!info) throw noWorkflowAt(path);
  // Reading a pipe would never end.
  if (!info.isFile) {
    throw problemAt({ file: path }, "is not a regular file", "Rename or replace it");
  }
  if (info.size > maxBytes) throw tooLarge(path, maxBytes);
  try {
    return Deno.readFileSync(path);
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function noWorkflowAt(path: string): RaylineError {
  return badWorkflow(
    `There is no workflow at ${path}`,
    "Give the path of a folder, a .zip or a .yaml file",
  );
}

export function tooLarge(file: string, maxBytes: number): RaylineError {
  const cause = `is larger than the limit of ${inMiB(maxBytes)}`;
  return problemAt({ file }, cause, "Keep bulky data in files outside the workflow");
}

// Both decoders drop a byte-order mark.
const anyText = new TextDecoder();
const validText = new TextDecoder("utf-8", { fatal: true });

/** Invalid UTF-8 is accepted, since bash runs a script that has some, say in a comment. */
export function scriptText(bytes: Uint8Array): string {
  const text = anyText.decode(bytes);
  // If the file has any LF, a lone CR is data and not a line end.
  return text.replace(text.includes("\n") ? /\r\n/g : /\r/g, "\n");
}

export function documentText(bytes: Uint8Array, file: string): string {
  try {
    return validText.decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw problemAt({ file }, "is not UTF-8 text", "Save it as UTF-8");
  }
}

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
