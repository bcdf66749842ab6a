// JSON in which an integer past 2^53, such as another system's id, is a BigInt and is never rounded.
// Node 20 gives a reviver no source text and has no raw JSON, so such an integer passes through
// `JSON` as a string that begins with a random mark.

import { randomHex } from "./random.ts";

export type ParseJson = (text: string) => unknown;

const MAY_HAVE_LONG_INTEGER = /(?:^|[\s:,[-])\d{16}/;
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;

export function parseExactly(text: string): unknown {
  if (!MAY_HAVE_LONG_INTEGER.test(text)) return JSON.parse(text);
  const mark = randomHex(16);
  let isInString = false;
  const marked = text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') isInString = !isInString;
    const isLong = !isInString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isLong ? `"${mark}${token}"` : token;
  });
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(
    marked,
    (_, value: unknown) =>
      typeof value === "string" && value.startsWith(mark)
        ? BigInt(value.slice(mark.length))
        : value,
  );
}

/** As `JSON.stringify`, but a BigInt is written as its digits. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    const mark = randomHex(16);
    return JSON.stringify(value, (_, one: unknown) => typeof one === "bigint" ? mark + one : one)
      .replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}
