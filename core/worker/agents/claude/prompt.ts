// Claude Code attaches the file that an `@path` in its prompt names, whatever the permissions.
// It looks only in a message's last block. So a prompt whose substituted text has such a mention
// goes unchanged in a first block, and a second repeats the mentions that its author wrote.

import type { Turn } from "../backend.ts";

/** Wider than the CLI's own rule, so that it errs toward keeping text as text. */
const POSSIBLE_MENTION = /(?<![A-Za-z0-9])@/;
const MENTION_START = /(?<=^|[\s。、？！])@/g;
const MENTION = /^@(?:"[^"]+"|\S+)/;

export function promptInput({ prompt, substituted = [] }: Turn): {
  flags: string[];
  stdin: string;
} {
  if (!substituted.some(({ from, to }) => POSSIBLE_MENTION.test(prompt.slice(from, to)))) {
    // The CLI would take a slash at the very start for one of its own commands.
    return { flags: [], stdin: prompt.startsWith("/") ? `\n${prompt}` : prompt };
  }
  const content = [
    prompt,
    ["(End of the prompt.)", ...authorsMentions(prompt, substituted)].join(" "),
  ]
    .map((text) => ({ type: "text", text }));
  return {
    flags: ["--input-format", "stream-json"],
    stdin: `${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`,
  };
}

/** The path may be substituted, as in `@{{task_folder}}/plan.md`, so long as the `@` is not. */
function authorsMentions(prompt: string, substituted: NonNullable<Turn["substituted"]>): string[] {
  const mentions: string[] = [];
  let next = 0;
  for (const { index } of prompt.matchAll(MENTION_START)) {
    while ((substituted[next]?.to ?? Infinity) <= index) next++;
    if ((substituted[next]?.from ?? Infinity) <= index) continue;
    mentions.push(...prompt.slice(index).match(MENTION) ?? []);
  }
  return mentions;
}
