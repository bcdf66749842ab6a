import { follow, parsePath } from "../../../base/expressions/path.ts";
import { isJsonObject, type Json, parseJson, textOf } from "../../../base/json.ts";

const PLACEHOLDER = /\{\{([^{}]+)\}\}/g;

/** What has been read of one set of variables, so that a large input is parsed only once. */
const caches = new WeakMap<object, { json: Map<string, Json>; fields: Map<string, string> }>();

function cacheOf(variables: ReadonlyMap<string, string>) {
  if (!caches.has(variables)) caches.set(variables, { json: new Map(), fields: new Map() });
  return caches.get(variables)!;
}

/** Null unless the variable holds a JSON object or list. */
export function jsonOfVariable(variables: ReadonlyMap<string, string>, name: string): Json {
  const { json } = cacheOf(variables);
  if (json.has(name)) return json.get(name)!;
  json.set(name, null);
  try {
    const value = parseJson(variables.get(name) ?? "null");
    if (isJsonObject(value) || Array.isArray(value)) json.set(name, value);
  } catch {
    // It is plain text, which has no fields.
  }
  return json.get(name)!;
}

/** A variable, or a field of one that holds JSON. A field that the JSON lacks is empty. */
function valueOf(name: string, variables: ReadonlyMap<string, string>): string | undefined {
  if (variables.has(name) || /\s/.test(name)) return variables.get(name);
  const [root, ...path] = parsePath(name) ?? [];
  const json = variables.has(root as string) ? jsonOfVariable(variables, root as string) : null;
  if (json === null) return undefined;
  const { fields } = cacheOf(variables);
  const key = JSON.stringify([root, path]);
  if (!fields.has(key)) fields.set(key, textOf(follow(json, path)));
  return fields.get(key);
}

/** Fills in each `{{name}}` that has a value. What it inserts is not looked at again. */
export function render(text: string, variables: ReadonlyMap<string, string>): string {
  return text.replace(
    PLACEHOLDER,
    (written: string, name: string) => valueOf(name, variables) ?? written,
  );
}

/** How many characters `render` would insert, found without building the text. */
export function insertedChars(text: string, variables: ReadonlyMap<string, string>): number {
  let total = 0;
  for (const [, name] of text.matchAll(PLACEHOLDER)) {
    total += valueOf(name!, variables)?.length ?? 0;
  }
  return total;
}

/** Where what `render` inserts lies in its result. */
export function substitutedRanges(
  text: string,
  variables: ReadonlyMap<string, string>,
): { from: number; to: number }[] {
  let growth = 0;
  return [...text.matchAll(PLACEHOLDER)].flatMap(({ 0: written, 1: name, index }) => {
    const value = valueOf(name!, variables);
    if (value === undefined) return [];
    const from = index + growth;
    growth += value.length - written.length;
    return [{ from, to: from + value.length }];
  });
}
