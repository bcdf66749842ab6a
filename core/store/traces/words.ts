import { KiB } from "../../base/limits.ts";
import { shortId } from "../../base/short_id.ts";
import type { Database } from "../database.ts";
import type { Query } from "../query.ts";
import { tokenizer } from "../sqlite/tokenizer.ts";
import { MAX_SPANS_PER_TRACE, type SpanRow } from "./spans.ts";

export const TRACE_LOOKUP_ROWS = 128;
/** A search tells terms apart by this many characters. PostgreSQL's index keeps no more. */
export const MAX_TERM_CHARS = 256;

/** A row of the index. Its id is the span's, then 6 bits of `part`, so the trace's is `>> 28`. */
export type Words = { span: number; part: number; text: string };

/** A trace, and phrases of which it must hold one. A phrase is terms with a space between them. */
type Lookup = { phrases: string[]; trace: number };

/** The search index keeps no text, so removing a row takes the very text that it was added with. */
export interface SearchIndex {
  /** Far cheaper in rising order: SQLite's index writes a segment whenever an id falls. */
  add: Pick<Query<Words, never>, "sql" | "run">;
  remove: SearchIndex["add"];
  /** The next few traces that match, downwards from `trace` itself. */
  tracesFrom: Query<Lookup, { traces: number[]; rows: number }>;
  inTrace: Query<Lookup, object>;
  termFrom: Query<{ from: string }, { term: string }>;
}

export function wordRemovalQueries(db: Database) {
  return {
    queueRemoval: db.query<Words>(
      "INSERT INTO words_to_remove (span, part, text) VALUES (:span, :part, :text)",
    ),
    takeQueued: db.query<void, Words>(
      `DELETE FROM words_to_remove
       WHERE (span, part) = (SELECT span, part FROM words_to_remove LIMIT 1)
       RETURNING span, part, text`,
    ),
  };
}

let splitWithSqlite: ((text: string) => string[]) | undefined;

/** `text` as the index splits and folds it. On either database that is as SQLite's tokenizer does. */
export function termsOf(text: string): string[] {
  if (/[^\p{ASCII}]/u.test(text)) return (splitWithSqlite ??= tokenizer())(text);
  return text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
}

// The text that the search index holds for a span.
//
// It must never change for a stored span, because removing a row from the index takes the same text.
// So a change here needs a migration that builds the index anew.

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
