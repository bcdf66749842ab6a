// What frontmatter and a YAML scope's prompt states have in common.

import * as z from "zod";
import { isTagName } from "../../../base/tags/tags.ts";
import { noteAt, problemAt, quote } from "./problems.ts";
import type { PolicyEntry, PromptState } from "./scope.ts";
import type { Fields } from "./yaml_fields.ts";
import type { YamlValue } from "./yaml_tree.ts";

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
