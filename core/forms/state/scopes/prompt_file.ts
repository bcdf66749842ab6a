import { noteAt } from "./problems.ts";
import { PROMPT_KEYS, readPromptSettings } from "./prompt_settings.ts";
import type { PromptState } from "./scope.ts";
import { Fields } from "./yaml_fields.ts";
import { parseYaml } from "./yaml_tree.ts";

/** `file` names it in messages. */
export function readPrompt(
  name: string,
  text: string,
  file: string,
  warnings: string[],
): PromptState {
  const { frontmatter, body } = split(text, file, warnings);
  const mapping = frontmatter === undefined ? undefined : parseYaml(frontmatter, { file, line: 2 });
  const fields = new Fields(mapping, "the frontmatter");
  const settings = readPromptSettings(fields, warnings);
  fields.warnOfUnknownKeys(PROMPT_KEYS, warnings);
  const bodyLine = text.slice(0, text.length - body.length).split("\n").length;
  return { type: "prompt", name, line: 1, bodyLine, keyLine: fields.lines(), body, ...settings };
}

function split(
  text: string,
  file: string,
  warnings: string[],
): { frontmatter?: string; body: string } {
  const opening = /^---[ \t]*\n/.exec(text);
  if (!opening) return { body: text };
  const rest = text.slice(opening[0].length);
  const closing = /(?<=^|\n)---[ \t]*(?:\n|$)/.exec(rest);
  if (!closing) {
    // It may be Markdown's horizontal rule, so this is no error.
    warnings.push(
      noteAt({ file, line: 1 }, "no second --- line follows, so this is not frontmatter"),
    );
    return { body: text };
  }
  return {
    frontmatter: rest.slice(0, closing.index),
    body: rest.slice(closing.index + closing[0].length),
  };
}
