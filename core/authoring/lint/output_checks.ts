// Checks of typed answers: that what a policy tests and a prompt reads is in the `output` schema.

import { parsePath, type Path } from "../../base/expressions/path.ts";
import { comparisonsOf, holds, type Predicate } from "../../base/expressions/predicate.ts";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.ts";
import { didYouMean } from "../../base/text.ts";
import { filesNamedBy, type Outline } from "../../forms/state/analysis/outline.ts";
import { quote } from "../../forms/state/scopes/problems.ts";
import type { PolicyEntry, PromptState } from "../../forms/state/scopes/scope.ts";
import type { StateFindings } from "./finding.ts";

export function* checkTypedPolicy({ policy }: PromptState, schema: JsonObject): StateFindings {
  for (const { when, line } of policy) {
    for (const comparison of when ? comparisonsOf(when) : []) {
      const [root, ...fields] = parsePath(comparison.path!)!;
      if (root !== "output") continue;
      const fix = fixForUnknownField([schema], fields);
      if (fix) {
        const text = `the schema has no ${quote(comparison.path!)}. ${fix}`;
        yield { check: "unknown-output-field", line, text };
      }
      const values = valuesOf(schemaAt(schema, fields));
      if (values && !values.some((value) => holds(comparison, () => value))) {
        const text = `this never holds: ${comparison.path} is one of ${JSON.stringify(values)}`;
        yield { check: "impossible-condition", line, text };
      }
    }
  }
  const always = policy.findIndex(({ when }) => !when);
  if (always >= 0) {
    for (const { line } of policy.slice(always + 1)) {
      const text = "this entry is never taken, since one above it has no when. Move that one last";
      yield { check: "unreachable-transition", line, text };
    }
  } else if (policy.length > 0 && !coversEveryValue(policy, schema)) {
    const text = "an answer that no when holds for pauses the agent. End with an entry without one";
    yield { check: "no-default-transition", line: policy.at(-1)!.line, text };
  }
}

/** By state, the schemas of the answers that are its input. Unset if anything else can be. */
export function inputSchemas({ states, entries }: Outline): Map<string, JsonObject[]> {
  const schemas = new Map<string, JsonObject[]>();
  const untyped = new Set(entries);
  for (const { state, transitions } of states.values()) {
    const output = state.type === "prompt" ? state.output : undefined;
    for (const transition of transitions) {
      const { tag, to, attributes } = transition;
      const passes = output && !attributes.has("input") && tag !== "join" && tag !== "wait";
      for (const file of filesNamedBy(transition)) {
        if (!passes || !to?.files.includes(file)) untyped.add(file);
        else schemas.set(file, [...schemas.get(file) ?? [], output]);
      }
    }
  }
  for (const file of untyped) schemas.delete(file);
  return schemas;
}

/** Unset if one of the schemas lists the field, or lists no fields at that place. */
export function fixForUnknownField(schemas: JsonObject[], fields: Path): string | undefined {
  const fixes = schemas.map((schema) => {
    for (const [depth, field] of fields.entries()) {
      const owner = schemaAt(schema, fields.slice(0, depth));
      if (!isJsonObject(owner?.properties) || OPEN_KEYS.some((key) => owner[key])) return undefined;
      const names = Object.keys(owner.properties);
      if (names.includes(String(field))) continue;
      return didYouMean(String(field), names) ?? `Use one of ${names.join(", ")}`;
    }
  });
  return fixes.every(Boolean) ? fixes[0] : undefined;
}

/** With one of these, an object may have fields beyond its `properties` by design. */
const OPEN_KEYS = ["additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"];

function schemaAt(schema: Json | undefined, [field, ...rest]: Path): JsonObject | undefined {
  if (!isJsonObject(schema)) return undefined;
  if (field === undefined) return schema;
  if (typeof field === "number") return schemaAt(schema.items, rest);
  return isJsonObject(schema.properties) ? schemaAt(schema.properties[field], rest) : undefined;
}

function valuesOf(schema: JsonObject | undefined): Json[] | undefined {
  if (Array.isArray(schema?.enum)) return schema.enum;
  return schema?.type === "boolean" ? [true, false] : undefined;
}

/** Whether the entries all test one required field, and have an entry for each of its values. */
function coversEveryValue(policy: PolicyEntry[], schema: JsonObject): boolean {
  const conditions = policy.map(({ when }) => when as Predicate);
  const [path, other] = new Set(conditions.flatMap(comparisonsOf).map(({ path }) => path!));
  const [root, ...fields] = parsePath(path!)!;
  const isRequired = fields.every((field, depth) => {
    const required = schemaAt(schema, fields.slice(0, depth))?.required;
    return Array.isArray(required) && required.includes(field);
  });
  if (other !== undefined || root !== "output" || !isRequired) return false;
  return valuesOf(schemaAt(schema, fields))
    ?.every((value) => conditions.some((when) => holds(when, () => value))) ?? false;
}
