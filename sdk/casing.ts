// Fields are camelCase in code and snake_case on the wire.

/** These hold the user's own data, whose keys are not ours to rename. */
const PAYLOAD_FIELDS = new Set([
  "input",
  "output",
  "state",
  "payload",
  "prior",
  "schema",
  "value",
  "body",
  "details",
  "attributes",
  "metadata",
  "score_summary",
  "scoreSummary",
]);

/** A number starts a word, as in `cacheWrite5m`. */
export function snakeCase(name: string): string {
  return name.replace(/[A-Z]|(?<=[a-z])\d/g, (start) => `_${start.toLowerCase()}`);
}

function camelCase(name: string): string {
  return name.replace(/_([a-z\d])/g, (_, start: string) => start.toUpperCase());
}

export function toWire(fields: object): Record<string, unknown> {
  return renamed(fields, snakeCase) as Record<string, unknown>;
}

export function fromWire<Value>(value: unknown): Value {
  return renamed(value, camelCase) as Value;
}

function renamed(value: unknown, rename: (name: string) => string): unknown {
  if (typeof value !== "object" || value === null || value instanceof Date) return value;
  if (Array.isArray(value)) return value.map((item) => renamed(item, rename));
  const result: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(value)) {
    if (field === undefined) continue;
    result[rename(name)] = PAYLOAD_FIELDS.has(name) ? field : renamed(field, rename);
  }
  return result;
}
