import { isJsonObject, type Json } from "../../../base/json.ts";

/** `steps.weigh.output.items[2]` is `["steps", "weigh", "output", "items", 2]`. */
export type Path = (string | number)[];

/** What a path reads. Whatever is missing is null. */
export type Reader = (path: Path) => Json;

export const MAX_PATH_CHARS = 1024;
const PART = /^([^.[\]{}$\s]+)((?:\[\d{1,9}\])*)$/;

export function parsePath(text: string): Path | undefined {
  if (text.length > MAX_PATH_CHARS) return undefined;
  const path: Path = [];
  for (const part of text.trim().split(".")) {
    const [, name, indexes] = PART.exec(part) ?? [];
    if (name === undefined) return undefined;
    path.push(name, ...indexes?.match(/\d+/g)?.map(Number) ?? []);
  }
  return path;
}

/** Only data is followed: never a prototype's member, nor an array's `length`. */
export function follow(start: Json | undefined, path: Path): Json {
  let value = start;
  for (const part of path) {
    if (typeof part === "number") value = Array.isArray(value) ? value[part] : null;
    else value = isJsonObject(value) && Object.hasOwn(value, part) ? value[part] : null;
  }
  return value ?? null;
}
