// A model that writes "too early for `<result>green</result>`" speaks of a tag, and emits none.

import { toBytes } from "./byte_window.ts";
import { type Scan, scanTags } from "./tag_scanner.ts";
import { isFork, isSuspensionTag, type Tag, TAG_CONTENT } from "./tags.ts";

const NAMES = Object.keys(TAG_CONTENT).join("|");
const OPENING = new RegExp(`<(?:${NAMES})(?![^>\\s])`, "g");
/** A code span. One that opens with a tag and does not close on its line goes on in the next. */
const CODE_SPAN = /(?<!`)(`{1,3})(?!`)(?:.*?(?<!`)\1(?!`)|<.*)/gs;
/** Of a line whose code spans have each become one backtick. Bold and italics change nothing. */
const ONLY_SPANS = /^[*_]*`[\s`]*[*_]*$/;
const LEADING_TAG = new RegExp(`^\\s*[*_]*\`+<(${NAMES})(?:\\s[^>]*)?>(?!\`)`);
const MAX_TRAILING_CHARS = 200;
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

/**
 * Where a tag opens in a code span that shares its line with anything else. Even a bullet or a full
 * stop shows that the line belongs to a list or to a sentence that began above it.
 */
function* mentionedOpenings(text: string): Generator<number> {
  const closings = new Map<string, number>();
  const nextClosing = (name: string, from: number): number => {
    // Remembered, so that many tags which never close do not each search the whole text.
    if ((closings.get(name) ?? -1) < from) {
      const at = text.indexOf(`</${name}>`, from);
      closings.set(name, at < 0 ? Infinity : at);
    }
    return closings.get(name)!;
  };
  for (const { 0: line, index: lineAt } of text.matchAll(/[^\n]+/g)) {
    if (!line.includes("`") || !line.includes("<")) continue;
    let isAlone = ONLY_SPANS.test(line.replace(CODE_SPAN, "`").trim());
    // A tag's own text may hold backticks and line breaks, so look at what follows its closing.
    const name = LEADING_TAG.exec(line)?.[1];
    const closingAt = name === undefined ? Infinity : nextClosing(name, lineAt);
    if (closingAt < Infinity) {
      const after = text.slice(closingAt, closingAt + MAX_TRAILING_CHARS).split("\n", 1)[0]!.trim();
      if (/^<[^>]+>`+[*_]*$/.test(after)) continue;
      if (closingAt > lineAt + line.length && /^<[^>]+>`/.test(after)) isAlone = false;
    }
    if (isAlone) continue;
    for (const span of line.matchAll(CODE_SPAN)) {
      for (const { index } of span[0].matchAll(OPENING)) yield lineAt + span.index + index;
    }
  }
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
