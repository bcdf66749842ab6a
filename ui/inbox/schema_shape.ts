// What a form makes of a JSON Schema, and the value of what was entered into it.
//
// The form checks only what it must to build a value. The daemon checks the rest.

import type { Misfit } from "../../core/base/json_schema.ts";
import { parseJson } from "../text/typed_json.ts";

/** A schema that needs more controls than this is typed as JSON. */
const MAX_SHAPES = 500;
const KEYWORDS_NOT_DRAWN = ["allOf", "anyOf", "oneOf", "prefixItems", "patternProperties"];

type Schema = Record<string, unknown>;

export type Shape =
  & { title?: string; description?: string; initial?: unknown; isNullable?: boolean }
  & (
    | { kind: "text"; format?: string }
    | { kind: "number" | "boolean" | "json" }
    | { kind: "options"; options: { label: string; value: unknown }[] }
    | { kind: "object"; members: Member[] }
    | { kind: "list"; item: Shape }
  );

export interface Member {
  name: string;
  shape: Shape;
  isRequired: boolean;
}

/** A control's text, or the entries of a list's items or of an object's members, in order. */
export type Entry = string | Entry[];

export function shapeOf(root: unknown): Shape {
  let count = 0;

  /** `refs` are those being followed, so that a schema which contains itself ends in JSON. */
  function visit(given: unknown, refs: string[]): Shape {
    const { $ref, ...schema }: Schema = Object(given);
    const notes = {
      title: textIn(schema.title),
      description: textIn(schema.description),
      initial: schema.default,
    };
    if (++count > MAX_SHAPES) return { kind: "json" };
    if (typeof $ref === "string") {
      const isDrawn = $ref.startsWith("#/") && !refs.includes($ref);
      return isDrawn
        ? visit({ ...at(root, $ref), ...schema }, [...refs, $ref])
        : { ...notes, kind: "json" };
    }
    const notNull = withoutNull(schema);
    if (notNull) return { ...visit(notNull, refs), isNullable: true };
    const options = optionsOf(schema);
    if (options) return { ...notes, kind: "options", options };
    if (KEYWORDS_NOT_DRAWN.some((name) => name in schema)) return { ...notes, kind: "json" };

    const { type, properties = {}, items } = schema;
    const required = listIn(schema.required);
    const members = Object.entries(Object(properties));
    if (type === "string") return { ...notes, kind: "text", format: textIn(schema.format) };
    if (type === "number" || type === "integer") return { ...notes, kind: "number" };
    if (type === "boolean") return { ...notes, kind: "boolean" };
    if (type === "array" && items) return { ...notes, kind: "list", item: visit(items, refs) };
    const hasAllRequired = required.every((name) =>
      Object.hasOwn(Object(properties), String(name))
    );
    if ((type ?? "object") !== "object" || members.length === 0 || !hasAllRequired) {
      return { ...notes, kind: "json" };
    }
    return {
      ...notes,
      kind: "object",
      members: members.map(([name, one]) => ({
        name,
        shape: visit(one, refs),
        isRequired: required.includes(name),
      })),
    };
  }

  const shape = visit(root, []);
  return count > MAX_SHAPES ? { kind: "json" } : shape;
}

function at(root: unknown, ref: string): Schema {
  const names = ref.split("/").slice(1).map((name) =>
    name.replaceAll("~1", "/").replaceAll("~0", "~")
  );
  return Object(names.reduce((part, name) => Object(part)[name], root));
}

/** The rest of a schema that takes one kind of value, or null. */
function withoutNull({ anyOf, ...schema }: Schema): Schema | undefined {
  const types = listIn(schema.type).filter((type) => type !== "null");
  if (!anyOf) {
    return listIn(schema.type).includes("null") && types.length === 1
      ? { ...schema, type: types[0] }
      : undefined;
  }
  const others = listIn(anyOf).filter((one) => Object(one).type !== "null");
  return others.length === 1 && listIn(anyOf).length === 2
    ? { ...Object(others[0]), ...schema }
    : undefined;
}

function optionsOf(schema: Schema): { label: string; value: unknown }[] | undefined {
  const constants: Schema[] = "const" in schema
    ? [{ const: schema.const }]
    : "enum" in schema
    ? listIn(schema.enum).map((value) => ({ const: value }))
    : listIn(schema.oneOf ?? schema.anyOf).map(Object);
  if (constants.length === 0 || !constants.every((one) => "const" in one)) return undefined;
  return constants.map(({ const: value, title }) => ({
    label: textIn(title) ?? (textIn(value) || JSON.stringify(value)),
    value,
  }));
}

function textIn(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** What the form holds at first: the schema's defaults. */
export function entryOf(shape: Shape, value = shape.initial): Entry {
  switch (shape.kind) {
    case "object":
      return shape.members.map((member) =>
        entryOf(member.shape, Object.getOwnPropertyDescriptor(Object(value), member.name)?.value)
      );
    case "list":
      return listIn(value).map((item) => entryOf(shape.item, item));
    case "text":
      return textIn(value) ?? "";
    case "json":
      return JSON.stringify(value, null, 2) ?? "";
    default:
      return value === null ? "" : JSON.stringify(value) ?? "";
  }
}

/** A stored draft may be from another schema, so an entry of the wrong kind counts as empty. */
export function partsOf(entry: Entry | undefined): Entry[] {
  return Array.isArray(entry) ? entry : [];
}

export function pointerTo(parent: string, name: string | number): string {
  return `${parent}/${String(name).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/** What is left empty is left out. `misfits` are the entries that give no value. */
export function valueOf(root: Shape, entered: Entry): { value: unknown; misfits: Misfit[] } {
  const misfits: Misfit[] = [];

  function visit(
    shape: Shape,
    entry: Entry | undefined,
    pointer: string,
    isRequired: boolean,
  ): unknown {
    if (isEmpty(shape, entry)) {
      if (!isRequired) return undefined;
      if (shape.isNullable) return null;
      if (shape.kind === "boolean") return false;
      if (shape.kind !== "object" && shape.kind !== "list") {
        return void misfits.push({ pointer, message: "This is required." });
      }
    }
    const parts = partsOf(entry);
    if (shape.kind === "object") {
      return Object.fromEntries(shape.members.map(({ name, shape, isRequired }, index) => [
        name,
        visit(shape, parts[index], pointerTo(pointer, name), isRequired),
      ]));
    }
    if (shape.kind === "list") {
      return parts.map((item, index) => visit(shape.item, item, pointerTo(pointer, index), true));
    }
    try {
      return shape.kind === "text"
        ? entry
        : shape.kind === "number"
        ? parseNumber(String(entry))
        : parseJson(String(entry));
    } catch (error) {
      misfits.push({ pointer, message: (error as Error).message });
    }
  }

  return { value: visit(root, entered, "", true), misfits };
}

function isEmpty(shape: Shape, entry: Entry | undefined): boolean {
  if (shape.kind === "list") return partsOf(entry).length === 0;
  if (shape.kind !== "object") return typeof entry !== "string" || entry.trim() === "";
  return shape.members.every((member, index) => isEmpty(member.shape, partsOf(entry)[index]));
}

function parseNumber(text: string): unknown {
  const typed = text.trim();
  // A whole number goes through JSON, which keeps every digit of a long one.
  if (/^-?[1-9]\d*$/.test(typed)) return parseJson(typed);
  if (/^-?(\d+\.?\d*|\.\d+)$/.test(typed)) return Number(typed);
  throw new Error("Type a number, with a point before any decimals, such as 12.5.");
}
