// Finds the JSON in a model's answer, which often comes in a fence or after a few words.

import { explain } from "./errors.ts";
import { type Json, parseJson } from "./json.ts";

const FENCE = /^[ \t]*```(\w*)[ \t\r]*$/m;
/** An object or a list that opens a line. A Markdown link does not count. */
const OPENING = /^(?:\{|\[(?=\s*[[\]{"\d-]))/m;

/** An answer with several values has none, since any of them could be an example. */
export function jsonOfAnswer(answer: string): { value: Json } | { problem: string } {
  const whole = parse(answer);
  if ("value" in whole) return whole;
  const found = candidatesIn(answer);
  if (found.length === 1) return parse(found[0]!);
  return {
    problem: found.length === 0
      ? "The answer holds no JSON"
      : `The answer holds ${found.length} pieces of JSON, and not one`,
  };
}

function candidatesIn(answer: string): string[] {
  // The parts repeat in fours: prose, a fence's language, its code, and the closing fence.
  const parts = answer.split(FENCE);
  return parts.flatMap((text, index) => {
    if (index % 4 === 0) return bareJsonIn(text) ?? [];
    if (index % 4 !== 2) return [];
    const language = parts[index - 1]!.toLowerCase();
    return language === "json" || (language === "" && /^\s*[{[]/.test(text)) ? text : [];
  });
}

function bareJsonIn(prose: string): string | undefined {
  const from = prose.search(OPENING);
  if (from < 0) return undefined;
  const to = prose.lastIndexOf(prose[from] === "{" ? "}" : "]");
  return prose.slice(from, to > from ? to + 1 : undefined);
}

function parse(text: string): { value: Json } | { problem: string } {
  try {
    return { value: parseJson(text.trim()) };
  } catch (error) {
    return { problem: `The answer's JSON is malformed: ${explain(error)}` };
  }
}
