// The fields that requests, spans and scores have in common.

import * as z from "zod";
import { isStorable } from "./json.ts";
import { MAX_NAME_CHARS } from "./limits.ts";

/** A field that may be left out, or be null as some clients send it. */
export function optional<T>(schema: z.ZodType<T>) {
  return schema.nullish().transform((value) => value ?? undefined).optional();
}

export const Label = z.string().max(MAX_NAME_CHARS).refine(
  isStorable,
  "must be whole Unicode text, with no NUL",
);

export const Name = Label.refine((text) => text.trim() !== "", "must not be blank");

/** A blank one is none. */
export const OptionalName = Label.nullish()
  .transform((text) => text?.trim() ? text : undefined).optional();
