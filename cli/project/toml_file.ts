import { parse, TomlError } from "smol-toml";
import * as z from "zod";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import { isJsonObject } from "../../core/base/json.ts";

export interface UnknownKey {
  /** The file and the line. */
  location: string;
  key: string;
  /** The keys that its table does know. */
  known: string[];
}

/** A missing file reads as an empty one. */
export function readToml<T>(
  file: string,
  schema: z.ZodType<T>,
  onUnknown: (unknown: UnknownKey) => void,
): T {
  const text = statIfThere(file) ? new TextDecoder().decode(Deno.readFileSync(file)) : "";
  const document = parseToml(file, text);
  for (const { path, known, isRefused } of unknownKeys(document, schema, [])) {
    const [location, key] = [locationOf(file, text, path), String(path.at(-1))];
    if (isRefused) {
      throw new RaylineError({
        code: "bad_config",
        message: `${location}: unknown key ${JSON.stringify(key)}`,
        hint: `Use one of ${known.join(", ")}`,
      });
    }
    onUnknown({ location, key, known });
  }
  const parsed = schema.safeParse(document, { reportInput: true });
  if (parsed.success) return parsed.data;
  const [{ path, message, input }] = parsed.error.issues as [z.core.$ZodIssue];
  const key = path.findLast((part) => typeof part === "string");
  const problem = input === undefined ? `is missing. It ${message}` : message;
  throw new RaylineError({
    code: "bad_config",
    message: `${locationOf(file, text, path)}: ${key} ${problem}`,
  });
}

function parseToml(file: string, text: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the line, which may hold a secret.
    throw new RaylineError({
      code: "bad_config",
      message: `${file}:${error.line}: ${error.message.split("\n")[0]}`,
      hint: syntaxAdvice(text.split(/\r?\n/)[error.line - 1] ?? ""),
    });
  }
}

/** Points out characters that are invisible in an editor. */
function syntaxAdvice(line: string): string {
  if (line.includes("\r") && !line.includes("\0")) {
    return "A line ends in CR alone. Save the file with LF or CRLF line ends";
  }
  if (line.includes("\u00a0")) return "The line holds a no-break space. Type a plain one instead";
  return 'Save it as UTF-8, and write a setting as key = value, with text in straight quotes: name = "text"';
}

function* unknownKeys(
  value: unknown,
  schema: z.core.$ZodType,
  path: PropertyKey[],
): Generator<{ path: PropertyKey[]; known: string[]; isRefused: boolean }> {
  if (schema instanceof z.ZodOptional) return yield* unknownKeys(value, schema.unwrap(), path);
  if (schema instanceof z.ZodPipe) return yield* unknownKeys(value, schema.in, path);
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      yield* unknownKeys(item, schema.element, [...path, index]);
    }
  }
  if (!isJsonObject(value)) return;
  for (const [key, member] of Object.entries(value)) {
    const here = [...path, key];
    if (schema instanceof z.ZodRecord) yield* unknownKeys(member, schema.valueType, here);
    if (!(schema instanceof z.ZodObject)) continue;
    const known = Object.keys(schema.shape);
    if (known.includes(key)) yield* unknownKeys(member, schema.shape[key], here);
    else yield { path: here, known, isRefused: schema.def.catchall instanceof z.ZodNever };
  }
}

/** The parser keeps no positions, so this follows the path through the lines that name its parts. */
function locationOf(file: string, text: string, path: PropertyKey[]): string {
  const lines = text.split("\n");
  const lineOf = (name: PropertyKey | undefined, from: number, isTable: boolean) =>
    lines.findIndex((line, index) =>
      index >= from && !/^\s*#/.test(line) && (!isTable || /^\s*\[\[/.test(line)) &&
      line.split("=")[0]?.split(/[\s.[\]"']+/).includes(String(name))
    );
  let at = -1;
  for (const [index, part] of path.entries()) {
    if (typeof part === "string") at = Math.max(at, lineOf(part, Math.max(at, 0), false));
    // For an array index, skip that many [[tables]] of the same name.
    for (let left = typeof part === "number" ? part : 0; left > 0; left--) {
      at = Math.max(at, lineOf(path[index - 1], at + 1, true));
    }
  }
  return at < 0 ? file : `${file}:${at + 1}`;
}
