// deno-lint-ignore-file no-control-regex

/** A terminal's sequences: titles and links (OSC), colours and movement (CSI), and short ones. */
const ESCAPES = /\x1b(?:\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])/g;
/** Also the marks that reverse text, which can make one file name read as another. */
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

export function plain(text: string): string {
  return text.replace(ESCAPES, "").replace(/\r\n?/g, "\n").replace(CONTROLS, "");
}

/** The first line that says something, without Markdown's marks. */
export function headline(text: string): string {
  const line = /\S.*/.exec(plain(text.slice(0, 2000)))?.[0] ?? "";
  return line.replace(/^(#+|>|[-*])\s+/, "").replace(/\*\*|`/g, "").slice(0, 400);
}

export function messageOf(error: unknown): string {
  return plain(error instanceof Error ? error.message : String(error));
}
