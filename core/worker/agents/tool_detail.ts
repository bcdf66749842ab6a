import { isJsonObject } from "../../base/json.ts";

const MAX_DETAIL_CHARS = 200;

/** The arguments that say most about a call, in that order. */
const TELLING_ARGUMENTS = [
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
  const telling = TELLING_ARGUMENTS.map((name) => input[name])
    .find((value) => typeof value === "string") ?? "";
  const line = telling.slice(0, MAX_DETAIL_CHARS).toWellFormed().replace(/\s+/g, " ").trim();
  return telling.length > MAX_DETAIL_CHARS ? `${line}…` : line;
}
