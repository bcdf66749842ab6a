// The grammar of a single tag. The scanner decides which openings to read.

import { findBytes, toBytes } from "./byte_window.ts";
import { TAG_CONTENT, type TagName } from "./tags.ts";

const [GREATER_THAN, EQUALS, DOUBLE_QUOTE, SINGLE_QUOTE] = toBytes(`>="'`);
const NAME_ENDINGS = new Set<number | undefined>(toBytes("> \t\n\v\f\r"));

export interface TagSyntax {
  name: TagName;
  opening: Uint8Array;
  closing: Uint8Array;
}

export const TAG_SYNTAXES: readonly TagSyntax[] = (Object.keys(TAG_CONTENT) as TagName[])
  .map((name) => ({ name, opening: toBytes(`<${name}`), closing: toBytes(`</${name}>`) }));

export function endsName(byte: number | undefined): boolean {
  return NAME_ENDINGS.has(byte);
}

export interface Measurement {
  /** Unset if the tag is not complete. */
  content?: { from: number; to: number };
  quotedValues: number;
  /** How far it was necessary to look. */
  reachBytes: number;
}

/** Finds the parts of the tag whose opening is at the start of `bytes`. */
export function measureTag(bytes: Uint8Array, { opening, closing }: TagSyntax): Measurement {
  let quotedValues = 0;
  let hasLoneQuote = false;
  let at = opening.length;
  for (; at < bytes.length && bytes[at] !== GREATER_THAN; at++) {
    const byte = bytes[at]!;
    if ((byte !== DOUBLE_QUOTE && byte !== SINGLE_QUOTE) || bytes[at - 1] !== EQUALS) continue;
    const valueEnd = bytes.indexOf(byte, at + 1);
    if (valueEnd < 0) hasLoneQuote = true;
    else at = valueEnd;
    quotedValues++;
  }
  const to = findBytes(bytes, closing, at + 1);
  if (to < 0) return { quotedValues, reachBytes: bytes.length };
  const reachBytes = hasLoneQuote ? bytes.length : to + closing.length;
  return { content: { from: at + 1, to }, quotedValues, reachBytes };
}

export function readAttributes(openingText: string): Map<string, string> {
  const attributes = new Map<string, string>();
  // The look-behind keeps a long word from being tried again at each of its letters.
  for (const match of openingText.matchAll(/(?<!\w)(\w*)=(?:"([^"]*)"|'([^']*)')/g)) {
    if (match[1]) attributes.set(match[1], match[2] ?? match[3]!);
  }
  return attributes;
}
