// What a person reads before allowing a tool call. All of the call is shown, and nothing in it can
// pass for the words around it.

import type { PermissionRequest } from "../../worker/agents/backend.ts";

const CONTEXT_LINES = 3;
/** Screens drop these or act on them, which would hide a part of the call. */
const UNSEEN = /[^\P{Cc}\n\t]|[\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}\p{Cs}]/gu;

type Edit = NonNullable<PermissionRequest["edits"]>[number];

export function permissionQuestion(
  { tool, input, command, edits = [] }: PermissionRequest,
): string {
  const shown = new Set<unknown>([command, ...edits.flatMap((edit) => Object.values(edit))]);
  const rest = Object.entries(input).filter(([, value]) => !shown.has(value));
  const action = command !== undefined
    ? "run this command"
    : edits.length > 0
    ? "make this change"
    : "make this call";
  return [
    `May the agent ${action} with \`${tool.replace(/[`\s]+/g, " ")}\`?`,
    ...command === undefined ? [] : [fenced("sh", command)],
    ...edits.map((edit) => fenced("diff", diffOf(edit))),
    ...rest.length === 0 ? [] : [fenced("json", JSON.stringify(Object.fromEntries(rest), null, 2))],
  ].join("\n\n").replace(UNSEEN, (char) => `\\u{${char.codePointAt(0)!.toString(16)}}`);
}

function fenced(language: string, text: string): string {
  const longest = text.matchAll(/`+/g).reduce((most, [run]) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** One hunk, from the first line that changes to the last. */
function diffOf({ path, before, after }: Edit): string {
  const old = before?.split("\n") ?? [];
  const now = after.split("\n");
  const most = Math.min(old.length, now.length);
  let head = 0;
  while (head < most && old[head] === now[head]) head++;
  let tail = 0;
  while (head + tail < most && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const marked = (mark: string, lines: string[]) => lines.map((line) => mark + line);
  return [
    `+++ ${path.replaceAll("\n", "\\n")}${before === undefined ? " (the whole file)" : ""}`,
    ...marked(" ", old.slice(Math.max(0, head - CONTEXT_LINES), head)),
    ...marked("-", old.slice(head, old.length - tail)),
    ...marked("+", now.slice(head, now.length - tail)),
    ...marked(" ", old.slice(old.length - tail).slice(0, CONTEXT_LINES)),
  ].join("\n");
}
