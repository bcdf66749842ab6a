import * as z from "zod";
import { isTagName } from "../../../base/tags/tags.ts";
import { noteAt, problemAt, quote } from "./problems.ts";
import type { PolicyEntry, PromptState } from "./scope.ts";
import { Fields, parseYaml, type YamlValue } from "./yaml.ts";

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

// What frontmatter and a YAML scope's prompt states have in common.

export const PROMPT_KEYS: readonly string[] = [
  "allowed_transitions",
  "model",
  "effort",
  "force_implicit",
];

const ENTRY_EXAMPLE = "{ tag: goto, target: NEXT }";

export type PromptSettings = Pick<PromptState, "policy" | "model" | "effort" | "forceImplicit">;

export function readPromptSettings(fields: Fields, warnings: string[]): PromptSettings {
  const list = fields.get("allowed_transitions");
  if (list && !list.items) {
    throw fields.invalid("allowed_transitions", `a list of entries such as ${ENTRY_EXAMPLE}`);
  }
  const model = fields.text("model")?.trim().toLowerCase();
  const effort = fields.text("effort")?.trim().toLowerCase();
  return {
    policy: list?.items?.flatMap((item) => readEntry(item, warnings) ?? []) ?? [],
    ...model && { model },
    ...effort && { effort },
    forceImplicit: fields.parsed("force_implicit", z.boolean(), "true or false") ?? false,
  };
}

function readEntry(item: YamlValue, warnings: string[]): PolicyEntry | undefined {
  if (!item.members && item.scalar !== null) {
    const cause = `the entry ${quote(item.text)} of allowed_transitions is not a mapping`;
    throw problemAt(item, cause, `Write it like ${ENTRY_EXAMPLE}`);
  }
  const written = [...item.members ?? []].filter(([, value]) =>
    value.text !== "" || value.scalar !== null
  );
  const { tag, target, payload, ...attributes } = Object.fromEntries(
    written.map(([key, value]) => [key, value.text]),
  );
  if (!tag) {
    warnings.push(noteAt(item, "an entry of allowed_transitions has no tag and is ignored"));
    return undefined;
  }
  if (!isTagName(tag)) {
    warnings.push(noteAt(item, `allowed_transitions lists ${quote(tag)}, which is not a tag`));
  }
  return {
    tag,
    ...target !== undefined && { target },
    ...payload !== undefined && { payload },
    attributes,
    line: item.line,
  };
}
