// A CLI's format changes between releases, so a field of another shape counts as missing and does
// not cost the whole message.

import * as z from "zod";

export function lenient<T extends z.ZodType>(schema: T): z.ZodCatch<z.ZodOptional<T>> {
  return schema.optional().catch(undefined);
}

export const text = lenient(z.string());
export const amount = lenient(z.number().nonnegative());
