import { DatabaseSync } from "node:sqlite";
import { query } from "../query.ts";

export const TRACE_LOOKUP_ROWS = 128;

/** A row of the index. Its id is the span's, then 6 bits of `part`, so the trace's is `>> 28`. */
export type Words = { span: number; part: number; text: string };

/** The search index keeps no text, so removing a row takes the very text that it was added with. */
export function wordQueries(db: DatabaseSync) {
  const rowId = "(:span << 6) | :part";
  const anyPhrase = `words MATCH (
    SELECT group_concat('"' || replace(value, '"', '""') || '"', ' OR ') FROM json_each(:phrasesJson))`;
  return {
    /** Far cheaper in rising order: the index writes a segment whenever an id falls. */
    add: query<Words>(db, `INSERT INTO words (rowid, text) VALUES (${rowId}, :text)`),
    remove: query<Words>(
      db,
      `INSERT INTO words (words, rowid, text) VALUES ('delete', ${rowId}, :text)`,
    ),
    queueRemoval: query<Words>(
      db,
      "INSERT INTO words_to_remove (span, part, text) VALUES (:span, :part, :text)",
    ),
    takeQueued: query<void, Words>(
      db,
      `DELETE FROM words_to_remove WHERE rowid = (SELECT min(rowid) FROM words_to_remove)
       RETURNING span, part, text`,
    ),
    /** The next few traces that hold one of the phrases, downwards from `trace` itself. */
    tracesFrom: query<{ phrases: string[]; trace: number }, { traces: number[]; rows: number }>(
      db,
      `SELECT json_group_array(DISTINCT trace) AS traces_json, count(*) AS rows FROM (
         SELECT rowid >> 28 AS trace FROM words WHERE ${anyPhrase} AND rowid < ((:trace + 1) << 28)
         ORDER BY rowid DESC LIMIT ${TRACE_LOOKUP_ROWS})`,
    ),
    inTrace: query<{ phrases: string[]; trace: number }, { found: 1 }>(
      db,
      `SELECT 1 AS found FROM words
       WHERE ${anyPhrase} AND rowid >= (:trace << 28) AND rowid < ((:trace + 1) << 28) LIMIT 1`,
    ),
    termFrom: query<{ from: string }, { term: string }>(
      db,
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
