import * as z from "zod";
import { RaylineError } from "./errors.ts";
import { isStorable } from "./json.ts";
import { MAX_NAME_CHARS } from "./limits.ts";

type Code = "bad_request" | "bad_parameter";

export function badField(
  at: readonly PropertyKey[],
  problem: string,
  code: Code = "bad_parameter",
): RaylineError {
  const field = at.map((key) => typeof key === "number" ? `[${key}]` : `.${String(key)}`).join("")
    .replace(/^\./, "");
  return new RaylineError({
    code,
    message: `${field || "body"}: ${problem}`,
    details: { field: field || undefined },
  });
}

/** The parsed value, or a refusal that names the first field that is wrong. */
export function parseOrRefuse<T>(
  schema: z.ZodType<T>,
  value: unknown,
  { at = [], code }: { at?: readonly PropertyKey[]; code?: Code } = {},
): T {
  const parsed = schema.safeParse(value, { error: inPlainWords });
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  // A misspelt field also leaves the real one missing, and the misspelling is the more useful.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]!;
  const path = [...at, ...issue.path];
  if (issue.code === "unrecognized_keys") {
    throw badField([...path, issue.keys[0]!], "is an unknown field", code);
  }
  if (issue.code === "invalid_key") {
    throw badField(path, issue.issues[0]?.message ?? issue.message, code);
  }
  throw badField(path, issue.message, issue.code === "invalid_type" ? code ?? "bad_request" : code);
}

const TYPE_NAMES: Record<string, string> = {
  int: "a whole number",
  boolean: "true or false",
  array: "an array",
  object: "an object",
  record: "an object",
};

/** Replaces zod's own wording. A message that a schema gives is kept. */
function inPlainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_value") return `must be one of ${issue.values.join(", ")}`;
  if (issue.code === "invalid_type") {
    if (issue.input === undefined) return "is required";
    return `must be ${TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`}`;
  }
  if (issue.code !== "too_big" && issue.code !== "too_small") return undefined;
  const bound = issue.code === "too_big"
    ? `${issue.inclusive ? "at most" : "below"} ${issue.maximum}`
    : `${issue.inclusive ? "at least" : "above"} ${issue.minimum}`;
  if (issue.origin === "array") return `must have a length of ${bound}`;
  if (issue.origin !== "string") return `must be ${bound}`;
  return issue.minimum === 1 ? "must not be empty" : `must be ${bound} characters long`;
}

// Schemas for the fields that requests, spans and scores have in common.

/** A field that may be left out, or be null as some clients send it. */
export function optional<T>(schema: z.ZodType<T>) {
  return schema.nullish().transform((value) => value ?? undefined).optional();
}

export const Label = z.string().max(MAX_NAME_CHARS).refine(
  isStorable,
  "must be whole Unicode text, with no NUL",
);

export const Name = Label.refine((text) => text.trim() !== "", "must not be blank");

/** A blank name counts as missing. */
export const OptionalName = Label.nullish()
  .transform((text) => text?.trim() ? text : undefined).optional();

/** Of a step workflow, or of one of its nodes. */
export const Id = z.string().max(255).regex(
  /^[a-z][a-z0-9_]*$/,
  "must be lower-case letters, digits and _, and start with a letter",
);

export const Version = z.int().min(1).max(2 ** 31);

/** Unlike a spread, it passes over what is given as `undefined`. */
export function withDefaults<T extends object>(defaults: T, given: Partial<T> = {}): T {
  const set = Object.entries(given).filter(([, value]) => value !== undefined);
  return { ...defaults, ...Object.fromEntries(set) };
}
