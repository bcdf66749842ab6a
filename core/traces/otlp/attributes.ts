import { isJsonObject, type Json, type JsonObject, numberOf, parseJson } from "../../base/json.ts";

/** Deeper values are dropped, since all that later walks them does so by recursion. */
const MAX_DEPTH = 32;

export const objectOf = (value: unknown): JsonObject => isJsonObject(value) ? value : {};
export const listOf = (value: unknown): Json[] => Array.isArray(value) ? value : [];

/** OTLP's JSON writes a 64-bit integer as a string or as a number. */
export function integerOf(value: unknown): bigint | undefined {
  const digits = String(numberOf(value) ?? (typeof value === "string" ? value : ""));
  return /^-?\d{1,20}$/.test(digits) ? BigInt(digits) : undefined;
}

export function fromKeyValues(list: unknown, depth = 0): JsonObject {
  return Object.fromEntries(
    listOf(list).map(objectOf).filter(({ key }) => typeof key === "string")
      .map(({ key, value }) => [key, fromAnyValue(value, depth)]),
  );
}

function fromAnyValue(any: unknown, depth: number): Json {
  const value = depth < MAX_DEPTH ? objectOf(any) : {};
  const { arrayValue, kvlistValue } = value;
  if (arrayValue) {
    return listOf(objectOf(arrayValue).values).map((one) => fromAnyValue(one, depth + 1));
  }
  if (kvlistValue) return fromKeyValues(objectOf(kvlistValue).values, depth + 1);
  const integer = integerOf(value.intValue);
  if (integer !== undefined) return parseJson(String(integer));
  return value.stringValue ?? value.boolValue ?? value.doubleValue ?? value.bytesValue ?? null;
}

export function toKeyValues(fields: JsonObject, depth = 0): object[] {
  return Object.entries(fields).filter(([, value]) => value !== undefined)
    .map(([key, value]) => ({ key: key.toWellFormed(), value: toAnyValue(value ?? null, depth) }));
}

function toAnyValue(value: Json, depth: number): object {
  if (value === null) return {};
  if (typeof value === "string") return { stringValue: value.toWellFormed() };
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "number") {
    return Number.isSafeInteger(value) ? { intValue: value } : { doubleValue: value };
  }
  // Receivers bound how deep a message nests, and each level here is three of theirs.
  if (depth < MAX_DEPTH / 2) {
    if (Array.isArray(value)) {
      return { arrayValue: { values: value.map((item) => toAnyValue(item, depth + 1)) } };
    }
    if (isJsonObject(value)) return { kvlistValue: { values: toKeyValues(value, depth + 1) } };
  }
  return { stringValue: JSON.stringify(value) };
}

/** Instrumentations send structured payloads as text, where redaction would not see their keys. */
export function structuredIfJson(value: Json | undefined): Json | undefined {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    const parsed = parseJson(value);
    return fitsDepth(parsed, MAX_DEPTH) ? parsed : value;
  } catch {
    return value;
  }
}

function fitsDepth(value: unknown, levels: number): boolean {
  return typeof value !== "object" || value === null ||
    (levels > 0 && Object.values(value).every((member) => fitsDepth(member, levels - 1)));
}
