import { DatabaseSync } from "node:sqlite";
import { KiB } from "../../base/limits.ts";
import { shortId } from "../../base/short_id.ts";
import type { Database } from "../database.ts";
import { MAX_SPANS_PER_TRACE, type SpanRow } from "./spans.ts";

export const TRACE_LOOKUP_ROWS = 128;

/** A row of the index. Its id is the span's, then 6 bits of `part`, so the trace's is `>> 28`. */
export type Words = { span: number; part: number; text: string };

/** The search index keeps no text, so removing a row takes the very text that it was added with. */
export function wordQueries(db: Database) {
  const rowId = "(:span << 6) | :part";
  const anyPhrase = `words MATCH (
    SELECT group_concat('"' || replace(value, '"', '""') || '"', ' OR ') FROM json_each(:phrasesJson))`;
  return {
    /** Far cheaper in rising order: the index writes a segment whenever an id falls. */
    add: db.query<Words>(`INSERT INTO words (rowid, text) VALUES (${rowId}, :text)`),
    remove: db.query<Words>(
      `INSERT INTO words (words, rowid, text) VALUES ('delete', ${rowId}, :text)`,
    ),
    queueRemoval: db.query<Words>(
      "INSERT INTO words_to_remove (span, part, text) VALUES (:span, :part, :text)",
    ),
    takeQueued: db.query<void, Words>(
      `DELETE FROM words_to_remove WHERE rowid = (SELECT min(rowid) FROM words_to_remove)
       RETURNING span, part, text`,
    ),
    /** The next few traces that hold one of the phrases, downwards from `trace` itself. */
    tracesFrom: db.query<{ phrases: string[]; trace: number }, { traces: number[]; rows: number }>(
      `SELECT json_group_array(DISTINCT trace) AS traces_json, count(*) AS rows FROM (
         SELECT rowid >> 28 AS trace FROM words WHERE ${anyPhrase} AND rowid < ((:trace + 1) << 28)
         ORDER BY rowid DESC LIMIT ${TRACE_LOOKUP_ROWS})`,
    ),
    inTrace: db.query<{ phrases: string[]; trace: number }, { found: 1 }>(
      `SELECT 1 AS found FROM words
       WHERE ${anyPhrase} AND rowid >= (:trace << 28) AND rowid < ((:trace + 1) << 28) LIMIT 1`,
    ),
    termFrom: db.query<{ from: string }, { term: string }>(
      "SELECT term FROM terms WHERE term >= :from ORDER BY term LIMIT 1",
    ),
  };
}

/** `text` as the index would split and fold it. SQL reaches a tokenizer only through a table. */
export function termsOf(text: string): string[] {
  using db = new DatabaseSync(":memory:");
  db.exec(`
    CREATE VIRTUAL TABLE words USING fts5(
      text, tokenize = "unicode61 remove_diacritics 2 categories 'L* N* Co M*'");
    CREATE VIRTUAL TABLE terms USING fts5vocab(words, instance)`);
  db.prepare("INSERT INTO words VALUES (?)").run(text);
  return db.prepare("SELECT term FROM terms ORDER BY offset").all().map(({ term }) => String(term));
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
