import { notesOn, withControlsShown } from "../../protocol/diff_text.ts";
import type { Diff } from "../../protocol/replies/diffs.ts";
import { type Colour, paint, stderr, stdout } from "./output.ts";

const LINE_COLOURS: Record<string, Colour> = { "+": "green", "-": "red", "@": "cyan", "=": "bold" };

/** A pipe or a file gets the exact bytes, and a terminal gets text that it cannot act on. */
export async function printPatch(patch: ReadableStream<Uint8Array>): Promise<void> {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let isEmpty = true;
  for await (const chunk of patch) {
    isEmpty &&= chunk.length === 0;
    stdout.raw(
      stdout.isTerminal ? withControlsShown(decoder.decode(chunk, { stream: true })) : chunk,
    );
  }
  if (isEmpty) stderr.line("No changes");
}

/** The preview as text. If that leaves something out, it names `command`, which prints all. */
export function diffText(diff: Diff, command: string): string {
  const { files, file_count: count } = diff;
  if (count === 0) return "No changes\n";
  const parts = files.map((file) => {
    const notes = notesOn(file);
    const cut = file.is_cut ? "[the rest of this file is left out]\n" : "";
    return `=== ${file.path}${notes && ` (${notes})`}\n${file.hunks}${cut}`;
  });
  parts.push(
    `${count} ${count === 1 ? "file" : "files"} changed, +${diff.added} -${diff.removed}\n`,
  );
  if (files.length < count || files.some((file) => file.is_cut || file.is_binary)) {
    parts.push(`Not all of it is shown. See all with: ${command}\n`);
  }
  return withControlsShown(parts.join(""));
}

/** For stderr. */
export function paintDiff(text: string): string {
  return text.replace(/^[-+@=][^\n]*/gm, (line) => paint(LINE_COLOURS[line[0]!]!, line));
}
