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
  const parsed = schema.safeParse(value);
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
  if (issue.code !== "invalid_type") throw badField(path, issue.message, code);
  const problem = issue.message.endsWith("received undefined") ? "is required" : issue.message;
  throw badField(path, problem, code ?? "bad_request");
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
