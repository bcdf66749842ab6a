// What the backends share in reading their CLIs' messages.

import * as z from "zod";
import { isJsonObject } from "../../base/json.ts";

/** A CLI's format changes between releases, so a field of the wrong type counts as missing. */
export function lenient<T extends z.ZodType>(schema: T): z.ZodCatch<z.ZodOptional<T>> {
  return schema.optional().catch(undefined);
}

export const text = lenient(z.string());
export const amount = lenient(z.number().nonnegative());

const MAX_DETAIL_CHARS = 200;

/** The arguments that say most about a call, in that order. */
const DETAIL_ARGUMENTS = [
  "command",
  "file_path",
  "notebook_path",
  "pattern",
  "path",
  "url",
  "query",
  "skill",
  "description",
];

/** One short line about a tool call: the command, the file, the pattern. */
export function toolDetail(input: unknown): string {
  if (!isJsonObject(input)) return "";
  const detail = DETAIL_ARGUMENTS.map((name) => input[name])
    .find((value) => typeof value === "string") ?? "";
  const line = detail.slice(0, MAX_DETAIL_CHARS).toWellFormed().replace(/\s+/g, " ").trim();
  return detail.length > MAX_DETAIL_CHARS ? `${line}…` : line;
}
