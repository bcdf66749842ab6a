import type { RaylineError } from "../../../base/errors.ts";
import { statIfThere } from "../../../base/files.ts";
import { inMiB } from "./limits.ts";
import { badWorkflow, problemAt, unreadable } from "./problems.ts";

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

/** A stray byte, say in a comment, does not trouble bash. */
export function scriptText(bytes: Uint8Array): string {
  const text = anyText.decode(bytes);
  // Among real lines, a lone CR is the script's own data.
  return text.replace(text.includes("\n") ? /\r\n/g : /\r/g, "\n");
}

export function documentText(bytes: Uint8Array, file: string): string {
  try {
    return validText.decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw problemAt({ file }, "is not UTF-8 text", "Save it as UTF-8");
  }
}
