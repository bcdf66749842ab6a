import type { DatabaseSync } from "node:sqlite";
import { query } from "../query.ts";

/** `part` is 0 for a span's name and input, and 1 for its output. */
export type Words = { span: number; part: number; text: string };

/** The search index keeps no text, so removing a row takes the very text that it was added with. */
export function wordQueries(db: DatabaseSync) {
  const rowId = "(:span << 1) | :part";
  const phrase = `words MATCH '"' || replace(:phrase, '"', '""') || '"'`;
  return {
    /** Far cheaper in rising order: the index writes a segment whenever an id falls. */
    add: query<Words>(db, `INSERT INTO words (rowid, text) VALUES (${rowId}, :text)`),
    remove: query<Words>(
      db,
      `INSERT INTO words (words, rowid, text) VALUES ('delete', ${rowId}, :text)`,
    ),
    /** The next few traces that hold the phrase, downwards from `trace` itself. */
    tracesFrom: query<{ phrase: string; trace: number }, { traces: number[] }>(
      db,
      `SELECT json_group_array(DISTINCT trace) AS traces_json FROM (
         SELECT rowid >> 23 AS trace FROM words WHERE ${phrase} AND rowid < ((:trace + 1) << 23)
         ORDER BY rowid DESC LIMIT 128)`,
    ),
    inTrace: query<{ phrase: string; trace: number }, { found: 1 }>(
      db,
      `SELECT 1 AS found FROM words
       WHERE ${phrase} AND rowid >= (:trace << 23) AND rowid < ((:trace + 1) << 23) LIMIT 1`,
    ),
  };
}
