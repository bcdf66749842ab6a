import * as z from "zod";
import { isTagName } from "../../../base/tags/tags.ts";
import { backendNamed } from "../../../worker/agents/registry.ts";
import { readBackend } from "./manifest.ts";
import { noteAt, problemAt, quote } from "./problems.ts";
import { backendOf, type Manifest, type PolicyEntry, type PromptState } from "./scope.ts";
import { readLimit, readQueue } from "./state_options.ts";
import { checkTypedEntry, readOutput, readWhen } from "./typed_output.ts";
import { Fields, parseYaml, type YamlValue } from "./yaml.ts";

/** `file` names it in messages. */
export function readPrompt(
  name: string,
  text: string,
  file: string,
  manifest: Manifest,
  warnings: string[],
): PromptState {
  const { frontmatter, body } = split(text, file, warnings);
  const mapping = frontmatter === undefined ? undefined : parseYaml(frontmatter, { file, line: 2 });
  const fields = new Fields(mapping, "the frontmatter");
  const settings = readPromptSettings(fields, manifest, warnings);
  fields.warnOfUnknownKeys(FRONTMATTER_KEYS, warnings);
  const bodyLine = text.slice(0, text.length - body.length).split("\n").length;
  return {
    type: "prompt",
    name,
    line: 1,
    bodyLine,
    keyLine: fields.lines(),
    body,
    ...settings,
    ...readLimit(fields),
    ...readQueue(fields),
  };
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
  "permissions",
  "force_implicit",
  "backend",
  "tools",
  "output",
];

export const FRONTMATTER_KEYS: readonly string[] = [...PROMPT_KEYS, "limit", "queue"];

const ENTRY_EXAMPLE = "{ tag: goto, target: NEXT }";

export type PromptSettings = Pick<
  PromptState,
  "policy" | "model" | "effort" | "permissions" | "forceImplicit" | "backend" | "tools" | "output"
>;

export function readPromptSettings(
  fields: Fields,
  manifest: Manifest,
  warnings: string[],
): PromptSettings {
  const list = fields.get("allowed_transitions");
  if (list && !list.items) {
    throw fields.invalid("allowed_transitions", `a list of entries such as ${ENTRY_EXAMPLE}`);
  }
  const model = fields.text("model")?.trim().toLowerCase();
  const permissions = fields.parsed("permissions", z.literal("ask"), "ask, or leave it out");
  const effort = fields.text("effort")?.trim().toLowerCase();
  const backend = readBackend(fields, warnings);
  const tools = readTools(fields, backendOf(manifest, { backend }).name);
  const output = readOutput(fields);
  const forceImplicit = fields.parsed("force_implicit", z.boolean(), "true or false") ?? false;
  if (output && forceImplicit) {
    const cause = "force_implicit ignores the answer, and output checks it";
    throw problemAt(fields.get("force_implicit")!, cause, "Keep one of them");
  }
  return {
    policy: list?.items?.flatMap((item) => readEntry(item, !!output, warnings) ?? []) ?? [],
    ...model && { model },
    ...effort && { effort },
    ...permissions && { permissions },
    forceImplicit,
    ...backend && { backend },
    ...tools && { tools },
    ...output && { output },
  };
}

/** Claude Code's own files list tools in one text, with commas. */
const Tools = z.preprocess(
  (list) => typeof list === "string" ? list.split(",").map((name) => name.trim()) : list,
  z.array(z.string().regex(/^[a-z][\w-]*$/i)),
);
const TOOLS_EXAMPLE = "a list of whole tools' names, such as [Read, Grep], or [] for none";

function readTools(fields: Fields, backend: string): string[] | undefined {
  const at = fields.members.get("tools");
  if (!at) return undefined;
  // A key with no value must not mean every tool.
  const names = fields.parsed("tools", Tools, TOOLS_EXAMPLE);
  if (!names) throw fields.invalid("tools", TOOLS_EXAMPLE);
  const { title, tools } = backendNamed(backend);
  if (!tools) {
    const cause = `the backend ${backend} cannot enforce tools`;
    throw problemAt(at, cause, "Remove the key, or give the state a backend that can");
  }
  return names.map((name) => {
    const problem = tools.problemWith?.(name);
    if (problem) throw problemAt(at, `${title} ${problem}`, `Remove ${quote(name)} from tools`);
    return tools.builtIn.find((own) => own.toLowerCase() === name.toLowerCase()) ?? name;
  });
}

function readEntry(item: YamlValue, isTyped: boolean, warnings: string[]): PolicyEntry | undefined {
  if (!item.members && item.scalar !== null) {
    const cause = `the entry ${quote(item.text)} of allowed_transitions is not a mapping`;
    throw problemAt(item, cause, `Write it like ${ENTRY_EXAMPLE}`);
  }
  const when = item.members?.get("when");
  if (when && !isTyped && when.members) {
    throw problemAt(when, "when tests a typed answer", "Give the state an output schema");
  }
  // Without a schema, a `when` of plain text may be a fork's variable.
  const written = [...item.members ?? []].filter(([key, value]) =>
    !(isTyped && key === "when") && (value.text !== "" || value.scalar !== null)
  );
  const { tag, target, payload, ...attributes } = Object.fromEntries(
    written.map(([key, value]) => [key, value.text]),
  );
  if (!tag) {
    if (isTyped) throw problemAt(item, "the entry has no tag", `Write it like ${ENTRY_EXAMPLE}`);
    warnings.push(noteAt(item, "an entry of allowed_transitions has no tag and is ignored"));
    return undefined;
  }
  if (!isTagName(tag)) {
    warnings.push(noteAt(item, `allowed_transitions lists ${quote(tag)}, which is not a tag`));
  }
  const entry = {
    tag,
    ...target !== undefined && { target },
    ...payload !== undefined && { payload },
    ...isTyped && when && { when: readWhen(when) },
    attributes,
    line: item.line,
  };
  if (isTyped) checkTypedEntry(entry, item);
  return entry;
}
