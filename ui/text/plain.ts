// deno-lint-ignore-file no-control-regex

import { ConnectionError } from "../../sdk/mod.ts";
import { withPageAdvice } from "./advice.ts";

/** A terminal's sequences: titles and links (OSC), colours and movement (CSI), and short ones. */
const ESCAPES = /\x1b(?:\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])/g;
/** Also the marks that reverse text, which can make one file name read as another. */
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Stars around whole words. Those of a glob or a power are text. */
export const BOLD = /(?<=^|[\s("])\*\*(?=[\p{L}\p{N}`$"])([^*]*[^\s*/])\*\*(?=[.,:;!?)"]*(\s|$))/gu;

export function plain(text: string): string {
  return text.replace(ESCAPES, "").replace(/\r\n?/g, "\n").replace(CONTROLS, "");
}

/** The first line that says something, without the marks of a heading, of bold and of code. */
export function headline(text: string): string {
  const line = /\S.*/.exec(plain(text.slice(0, 2000)))?.[0] ?? "";
  const unmarked = line.replace(/^#+\s+/, "").split(/`([^`]+)`/)
    .map((part, index) => index % 2 === 1 ? part : part.replace(BOLD, "$1"));
  return unmarked.join("").slice(0, 400);
}

export function messageOf(error: unknown): string {
  if (error instanceof ConnectionError) return "The daemon did not reply. Try again.";
  return withPageAdvice(plain(error instanceof Error ? error.message : String(error)));
}
