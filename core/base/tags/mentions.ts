// A model that writes "too early for `<result>green</result>`" speaks of a tag, and emits none.

import { toBytes } from "./byte_window.ts";
import { type Scan, scanTags } from "./tag_scanner.ts";
import { isFork, isSuspensionTag, type Tag, TAG_CONTENT } from "./tags.ts";

const OPENING = new RegExp(`<(?:${Object.keys(TAG_CONTENT).join("|")})(?![^>\\s])`, "g");
/** A code span. One that opens with a tag and does not close on its line goes on in the next. */
const CODE_SPAN = /(?<!`)(`{1,3})(?!`)(?:.*?(?<!`)\1(?!`)|<.*)/gs;
const LETTER = /\p{L}/u;
const MAX_MENTIONS = 10_000;

export interface AnswerTags {
  tags: Scan;
  /** The tags that the answer only mentions. */
  mentions: Tag[];
}

export function scanAnswer(text: string): AnswerTags {
  const mentioned = new Set<number>();
  let [chars, bytes] = [0, 0];
  for (const at of mentionedOpenings(text)) {
    bytes += toBytes(text.slice(chars, at)).length;
    chars = at;
    mentioned.add(bytes);
    // This bounds the memory. Any beyond it are read as tags.
    if (mentioned.size === MAX_MENTIONS) break;
  }
  return {
    tags: scanTags(text, (at) => !mentioned.has(at)),
    mentions: mentioned.size === 0 ? [] : scanTags(text, (at) => mentioned.has(at)).tags,
  };
}

/** Where a tag opens in a code span, on a line that has words outside its code spans. */
function* mentionedOpenings(text: string): Generator<number> {
  for (const { 0: line, index: lineAt } of text.matchAll(/[^\n]+/g)) {
    if (!line.includes("`") || !line.includes("<") || isOneQuotedTag(line.trim())) continue;
    if (!LETTER.test(line.replace(CODE_SPAN, ""))) continue;
    for (const span of line.matchAll(CODE_SPAN)) {
      for (const { index } of span[0].matchAll(OPENING)) yield lineAt + span.index + index;
    }
  }
}

/** Backticks in such a tag's own text would otherwise seem to leave words outside it. */
function isOneQuotedTag(line: string): boolean {
  const name = /^`+<([\w-]+)[^>]*>(?!`)/.exec(line)?.[1];
  const closingAt = name === undefined ? -1 : line.indexOf(`</${name}>`);
  return closingAt >= 0 && /^<\/[\w-]+>`+$/.test(line.slice(closingAt));
}

/** Whether a model's reply emits a tag, be it a good one or not. */
export function holdsTag(reply: string, policy: { tag: string }[]): boolean {
  const { tags, problem } = scanAnswer(reply).tags;
  return problem !== undefined || tagsThatCount(tags, policy).length > 0;
}

/** A prompt's `policy` must list `join`, `sleep` or `wait` for that tag to count at all. */
export function tagsThatCount(found: Tag[], policy: { tag: string }[] | undefined): Tag[] {
  const usual = found.filter((tag) => !isSuspensionTag(tag));
  if (usual.some((tag) => !isFork(tag) || tag.attributes.get("next")?.trim())) return usual;
  const mayCount = ({ name }: Tag) =>
    (usual.length === 0 || name === "join") && (policy?.some(({ tag }) => tag === name) ?? true);
  return found.filter((tag) => !isSuspensionTag(tag) || mayCount(tag));
}
