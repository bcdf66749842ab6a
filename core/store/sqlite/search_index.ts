// The search index, as a table of FTS5.

import type { Database } from "../database.ts";
import { wordsOf } from "../traces/span_text.ts";
import { MAX_SPANS_PER_TRACE, type SpanRow } from "../traces/spans.ts";
import { type SearchIndex, TRACE_LOOKUP_ROWS } from "../traces/words.ts";

export function searchIndex(db: Database): SearchIndex {
  const rowId = "(:span << 6) | :part";
  const anyPhrase = `words MATCH (
    SELECT group_concat('"' || replace(value, '"', '""') || '"', ' OR ') FROM json_each(:phrasesJson))`;
  return {
    add: db.query(`INSERT INTO words (rowid, text) VALUES (${rowId}, :text)`),
    remove: db.query(
      `INSERT INTO words (words, rowid, text) VALUES ('delete', ${rowId}, :text)`,
    ),
    tracesFrom: db.query(
      `SELECT json_group_array(DISTINCT trace) AS traces_json, count(*) AS rows FROM (
         SELECT rowid >> 28 AS trace FROM words WHERE ${anyPhrase} AND rowid < ((:trace + 1) << 28)
         ORDER BY rowid DESC LIMIT ${TRACE_LOOKUP_ROWS})`,
    ),
    inTrace: db.query(
      `SELECT 1 AS found FROM words
       WHERE ${anyPhrase} AND rowid >= (:trace << 28) AND rowid < ((:trace + 1) << 28) LIMIT 1`,
    ),
    termFrom: db.query(
      "SELECT term FROM terms WHERE term >= :from ORDER BY term LIMIT 1",
    ),
  };
}

/** Fills an empty index, which may be another database's, from the spans of a file. */
export function indexEverySpan(db: Database, { add }: SearchIndex): void {
  const spanAfter = db.query<{ id: number }, SpanRow & { traceId: string }>(
    `SELECT spans.id, trace_id, span_id, head_json, input_json AS input_text,
       output_json AS output_text
     FROM spans CROSS JOIN traces ON traces.id = spans.id / ${MAX_SPANS_PER_TRACE}
     WHERE spans.id > :id ORDER BY spans.id LIMIT 1`,
  );
  for (let row = spanAfter.get({ id: -1 }); row; row = spanAfter.get(row)) {
    for (const [part, text] of wordsOf(row.traceId, row).entries()) {
      if (text !== "") add.run({ span: row.id, part, text });
    }
  }
}
