// Reading a prompt's `output` schema, and the policy that then chooses its transition.

import { RaylineError } from "../../../base/errors.ts";
import { parsePath } from "../../../base/expressions/path.ts";
import { comparisonsOf, Predicate } from "../../../base/expressions/predicate.ts";
import type { JsonObject } from "../../../base/json.ts";
import { schemaFlaw } from "../../../base/json_schema.ts";
import { isTagName, TAG_CONTENT, type TagName } from "../../../base/tags/tags.ts";
import { didYouMean } from "../../../base/text.ts";
import { parseOrRefuse } from "../../../base/validation.ts";
import { strayAttributes, TAG_ATTRIBUTES } from "../language/attributes.ts";
import { problemAt, quote } from "./problems.ts";
import type { PolicyEntry } from "./scope.ts";
import { type Fields, toJson, type YamlValue } from "./yaml.ts";

const SCHEMA_EXAMPLE = "a JSON Schema such as { type: object, required: [verdict] }";
const WHEN_EXAMPLE = "Write it like { path: output.verdict, op: eq, value: approve }";
const ROOTS: unknown[] = ["output", "input"];

/** One of these attributes must be in the entry, since the model writes no tag. */
const REQUIRED: Partial<Record<TagName, string[]>> = {
  "call": ["return"],
  "function": ["return"],
  "call-workflow": ["return"],
  "function-workflow": ["return"],
  "fork": ["next"],
  "fork-workflow": ["next"],
  "ask": ["next", "choices"],
  "sleep": ["for", "until"],
  "wait": ["event"],
};

export function readOutput(fields: Fields): JsonObject | undefined {
  const value = fields.members.get("output");
  if (!value) return undefined;
  if (!value.members) throw fields.invalid("output", SCHEMA_EXAMPLE);
  const schema = toJson(value) as JsonObject;
  const flaw = schemaFlaw(schema, "output");
  if (!flaw) return schema;
  throw problemAt(value, `output is no JSON Schema: ${flaw}`, "Correct the schema");
}

export function readWhen(value: YamlValue): Predicate {
  let when: Predicate;
  try {
    when = parseOrRefuse(Predicate, toJson(value), { at: ["when"] });
  } catch (error) {
    if (!(error instanceof RaylineError)) throw error;
    throw problemAt(value, error.message, WHEN_EXAMPLE);
  }
  for (const { path = "" } of comparisonsOf(when)) {
    if (ROOTS.includes(parsePath(path)?.[0])) continue;
    const cause = `when cannot read ${quote(path)}: a path begins at ${ROOTS.join(" or ")}`;
    throw problemAt(value, cause, WHEN_EXAMPLE);
  }
  return when;
}

function isPredicateLike({ members }: YamlValue): boolean {
  return ["path", "all", "any", "not"].some((key) => members?.has(key));
}

/** Refuses an entry that leaves something open, or whose misspelt `when` would always hold. */
export function checkTypedEntry({ tag, target, attributes }: PolicyEntry, at: YamlValue): void {
  if (!isTagName(tag)) throw problemAt(at, `${quote(tag)} is not a tag`, "Use one such as goto");
  const needed = TAG_CONTENT[tag] !== "payload" && !target?.trim()
    ? ["target"]
    : REQUIRED[tag] ?? [];
  if (needed.length > 0 && !needed.some((name) => attributes[name]?.trim())) {
    const fix = "Add it: a state with output gets no tag from the model";
    throw problemAt(at, `the ${tag} entry has no ${needed.join(" or ")}`, fix);
  }
  // A fork takes any attribute as a variable, but a predicate is no variable.
  const stray = strayAttributes(tag, new Map(Object.entries(attributes)))[0] ??
    Object.keys(attributes).find((name) => isPredicateLike(at.members!.get(name)!));
  if (stray !== undefined) {
    const known = ["when", ...TAG_ATTRIBUTES[tag]];
    const fix = didYouMean(stray, known) ?? `It takes ${known.join(", ")}`;
    throw problemAt(at, `the ${tag} entry cannot have ${quote(stray)}`, fix);
  }
}
