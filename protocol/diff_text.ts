// How a diff reads, the same in a page and in a terminal.

import type { DiffFile } from "./replies/diffs.ts";

const MODES: Record<string, string> = {
  "100644": "plain file",
  "100755": "executable",
  "120000": "symbolic link",
  "160000": "nested repository",
};

/**
 * Writes out, as `\u{1b}`, what a terminal would act on and what has no glyph. Dropping those
 * would hide a part of the text from the person who approves it.
 */
export function withControlsShown(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]|\p{Default_Ignorable_Code_Point}/gu,
    (char) => `\\u{${char.codePointAt(0)!.toString(16)}}`,
  );
}

/** What has happened to the file that its lines do not show. */
export function notesOn(
  { status, old_path, old_mode = "100644", mode, is_binary }: DiffFile,
): string {
  return [
    status === "renamed" ? `renamed from ${old_path}` : status !== "modified" && status,
    mode && mode !== old_mode && MODES[mode],
    is_binary && "binary or over 1 MiB",
  ].filter(Boolean).join(", ");
}
