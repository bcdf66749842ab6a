import { MiB } from "../../../base/limits.ts";

/** One state, manifest or YAML scope. */
export const MAX_FILE_BYTES = 8 * MiB;
/** A directory's states together; a zip, both packed and unpacked; a download. */
export const MAX_SCOPE_BYTES = 64 * MiB;
/** A directory's states, or a zip's entries. */
export const MAX_SCOPE_FILES = 10_000;

export function inMiB(bytes: number): string {
  return `${bytes / MiB} MiB`;
}
