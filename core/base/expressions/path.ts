import { isJsonObject, type Json, textOf } from "../json.ts";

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

/** A string's text and paths in turn: `a${b}` is `["a", "b", ""]`. Unset if a `${` never closes. */
export function splitTemplate(text: string): string[] | undefined {
  const parts: string[] = [];
  for (let from = 0;;) {
    const open = text.indexOf("${", from);
    if (open < 0) return [...parts, text.slice(from)];
    const close = text.indexOf("}", open);
    if (close < 0) return undefined;
    parts.push(text.slice(from, open), text.slice(open + 2, close));
    from = close + 1;
  }
}

/** The paths that a string reads, as they are written. Unset if a `${` never closes. */
export function templatePaths(text: string): string[] | undefined {
  return splitTemplate(text)?.filter((_, index) => index % 2 === 1);
}

/** For a template that has been checked. Values are rendered, and keys never. */
export function render(template: Json, read: Reader): Json {
  if (Array.isArray(template)) return template.map((item) => render(item, read));
  if (isJsonObject(template)) {
    return Object.fromEntries(
      Object.entries(template).map(([key, value]) => [key, render(value ?? null, read)]),
    );
  }
  if (typeof template !== "string") return template;
  const parts = (splitTemplate(template) ?? [])
    .map((part, index) => index % 2 === 0 ? part : read(parsePath(part) ?? []));
  const isOnePath = parts.length === 3 && parts[0] === "" && parts[2] === "";
  return isOnePath ? parts[1] ?? null : parts.map(textOf).join("");
}
