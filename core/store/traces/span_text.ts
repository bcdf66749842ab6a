// The text that the search index holds for a span.
//
// It must never change for a stored span, because removing a row from the index takes the same text.
// So a change here needs a migration that builds the index anew.

import { KiB } from "../../base/limits.ts";
import { shortId } from "../../base/short_id.ts";
import { MAX_SPANS_PER_TRACE, type SpanRow } from "./spans.ts";

const MAX_INDEXED_CHARS = 128 * KiB;

/**
 * Erasing a row of the index takes time for each of its words, so a long text takes
 * several rows. A piece ends between words, and repeats the start of the next so that a phrase
 * across the cut is found.
 */
const PIECE_CHARS = 4 * KiB;
const REST_OF_WORD = "[a-zA-Z0-9\\x80-\\uffff]*";
const PIECE = new RegExp(`.{1,${PIECE_CHARS}}${REST_OF_WORD}(?=(.{0,256}${REST_OF_WORD}))`, "gs");

/**
 * Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words. These are
 * fixed ranges, since `\p{Script=Han}` grows with each version of Unicode.
 */
const UNSPACED =
  "[\u0e01-\u0edf\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{3ffff}]";
const UNSPACED_RUN = new RegExp(`${UNSPACED}+`, "gu");
const ENDS_UNSPACED = new RegExp(`${UNSPACED}$`, "u");

/**
 * What a search finds a span by. The even parts hold what is known when it starts, and the odd
 * ones what may come only as it ends. A part may be empty. The trace's own id goes with its first
 * span.
 */
export function wordsOf(traceId: string, row: SpanRow): string[] {
  const { name, correlation: { project: _, ...ids }, model, usage, error } = row.head;
  const isFirst = row.id % MAX_SPANS_PER_TRACE === 0;
  const shownIds = isFirst ? [traceId, shortId(traceId), shortId(ids.run_id ?? "")] : [];
  const texts = [
    indexText([name, row.spanId, ...shownIds, ...Object.values(ids)], row.inputText),
    indexText([model ?? usage?.model, error?.kind, error?.message], row.outputText),
  ];
  if (texts.every((text) => text.length <= PIECE_CHARS)) return texts;
  const [starting = [], ending = []] = texts.map(piecesOf);
  const count = Math.max(starting.length, ending.length);
  return Array.from({ length: count }, (_, at) => [starting[at] ?? "", ending[at] ?? ""]).flat();
}

function piecesOf(text: string): string[] {
  return [...text.matchAll(PIECE)].map(([piece, overlap]) => piece + overlap);
}

function indexText(labels: (string | null | undefined)[], payloadJson = ""): string {
  const json = [...labels.filter(Boolean).map((label) => JSON.stringify(label)), payloadJson];
  // JSON's escapes would otherwise join the word that follows.
  const text = json.join(" ").slice(0, MAX_INDEXED_CHARS).replace(/\\(?:u[0-9a-f]{4}|.)/g, " ");
  return inPairs(text).slice(0, MAX_INDEXED_CHARS);
}

/** Makes each character of unspaced text a word with the next: 退款单 is indexed as 退款 款单 单. */
export function inPairs(text: string): string {
  return text.replace(UNSPACED_RUN, (run) => {
    const pairs = [...run].map((char, index, chars) => char + (chars[index + 1] ?? ""));
    return ` ${pairs.join(" ")} `;
  });
}

export function endsUnspaced(text: string): boolean {
  return ENDS_UNSPACED.test(text);
}
