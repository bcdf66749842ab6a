// A run's title: one short line, given at its start or rendered from its workflow's template.

import * as z from "zod";
import { follow, parsePath, type Path, splitTemplate, templatePaths } from "./expressions/path.ts";
import { type Json, jsonIn, textOf } from "./json.ts";

export const MAX_TITLE_CHARS = 200;
const MAX_TEMPLATE_CHARS = 500;
/** More than a title holds, since a run of white space shrinks to one character. */
const MAX_READ_CHARS = 10 * MAX_TITLE_CHARS;

/** A definition's `title`, in any form. */
export const TitleTemplate = z.string().superRefine((template, context) => {
  const message = titleFlaw(template);
  if (message) context.addIssue({ code: "custom", message });
});

/** What is wrong with a template, if anything, as the rest of a sentence that names the field. */
export function titleFlaw(template: string): string | undefined {
  if (template.length > MAX_TEMPLATE_CHARS) {
    return `must have at most ${MAX_TEMPLATE_CHARS} characters`;
  }
  if (/\{\{\s*input/.test(template)) return "reads the input as ${input}, and not as {{input}}";
  const paths = templatePaths(template);
  if (!paths) return "has a ${ that is never closed";
  const stray = paths.find((path) => parsePath(path)?.[0] !== "input");
  return stray === undefined
    ? undefined
    : `cannot read ${JSON.stringify(stray)}: only the input, as in \${input.customer.name}`;
}

/** Unset if the template reads the input and finds nothing, which would leave only its punctuation. */
export function renderTitle(
  template: string | undefined,
  input: Json | undefined,
): string | undefined {
  if (template === undefined) return undefined;
  const read = inputReader(input);
  const parts = (splitTemplate(template) ?? []).map((part, index) =>
    index % 2 === 0 ? part : textOf(read(parsePath(part) ?? [])).slice(0, MAX_READ_CHARS)
  );
  const isEmpty = parts.length > 1 && parts.every((part, index) => index % 2 === 0 || part === "");
  return isEmpty ? undefined : titleLine(parts.join(""));
}

/** A path into an input that is text, as a state run's is, reads the JSON that the text holds. */
function inputReader(input: Json = null): (path: Path) => Json {
  let data: Json | undefined;
  return ([, ...path]) => {
    if (path.length === 0) return input;
    if (data === undefined) data = typeof input === "string" ? jsonIn(input) : input;
    return follow(data, path);
  };
}

/** Control characters go, since a title is shown in terminals and chat. Unset if nothing is left. */
export function titleLine(text: string | undefined): string | undefined {
  const line = text?.slice(0, MAX_READ_CHARS).replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ").trim();
  if (!line) return undefined;
  const isLong = line.length > MAX_TITLE_CHARS;
  return (isLong ? `${line.slice(0, MAX_TITLE_CHARS - 1).replace(/\p{Cs}$/u, "")}…` : line)
    .toWellFormed();
}
