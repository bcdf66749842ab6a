export type Json = null | boolean | number | string | Json[] | JsonObject;

/** A member that is `undefined` is left out when the object is written. */
export type JsonObject = { [key: string]: Json | undefined };

// V8 has these, and TypeScript does not know them yet.
const EXACT = JSON as unknown as {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): value is { rawJSON: string };
  parse(
    text: string,
    revive: (key: string, value: unknown, at: { source: string }) => unknown,
  ): Json;
};

/** An integer past 2^53, such as another system's id, is kept as written instead of rounded. */
export function parseJson(text: string): Json {
  if (!/(^|[\s:,[-])\d{16}/.test(text)) return JSON.parse(text);
  return EXACT.parse(text, (_, value, { source }) => {
    const isRounded = typeof value === "number" && !Number.isSafeInteger(value) &&
      /^-?\d+$/.test(source);
    return isRounded ? EXACT.rawJSON(source) : value;
  });
}

export function numberOf(value: unknown): number | bigint | undefined {
  if (typeof value === "number") return value;
  return EXACT.isRawJSON(value) ? BigInt(value.rawJSON) : undefined;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) &&
    !EXACT.isRawJSON(value);
}

/** The same text for values that differ only in the order of their keys. */
export function canonicalJson(value: Json | undefined): string {
  return JSON.stringify(
    value ?? null,
    (_, member: unknown) =>
      isJsonObject(member)
        ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => a < b ? -1 : 1))
        : member,
  );
}

/** A string as it is, null as nothing, and anything else as compact JSON. */
export function textOf(value: Json | undefined): string {
  if (value === null || value === undefined) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** How deep a value may nest. Writing a much deeper one as JSON overflows the stack. */
export const MAX_JSON_DEPTH = 512;

export function nestsDeeper(value: Json | undefined, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => nestsDeeper(member, levels - 1));
}

/** Whether a name comes back from the store as it went in. Payloads are JSON, and always do. */
export function isStorable(name: string): boolean {
  return !name.includes("\0") && name.isWellFormed();
}

/** For free text that is not stored as JSON. SQLite would give it back only as far as a NUL. */
export function toStorable(text: string): string {
  return text.toWellFormed().replaceAll("\0", "\ufffd");
}

/** The JSON that a text holds, as a state run's input may. Null if it holds none. */
export function jsonIn(text: string): Json {
  try {
    const value = parseJson(text);
    return nestsDeeper(value, MAX_JSON_DEPTH) ? null : value;
  } catch {
    return null;
  }
}
