// The search index as an ordinary table: a row for each term of each part of a span. A B-tree gives
// a term's newest matches first, and the terms that begin with some letters. A GIN index can do
// neither without reading every match.

import type { Database } from "../database.ts";
import {
  MAX_TERM_CHARS,
  type SearchIndex,
  termsOf,
  TRACE_LOOKUP_ROWS,
  type Words,
} from "../traces/words.ts";

const ROW_ID = "(CAST(:span AS BIGINT) << 6) | :part";
const TERMS = "unnest(string_to_array(:terms, ' ')) WITH ORDINALITY AS terms (given, position)";
const TERM = `left(given, ${MAX_TERM_CHARS})`;

/** The newest rows, of those with such an id, that hold one of the phrases. */
const matches = (hasId: string, limit: number) =>
  `SELECT id FROM json_each(:phrasesJson), string_to_array(value, ' ') AS phrase, LATERAL (
     SELECT id FROM words AS last
     WHERE term = phrase[cardinality(phrase)] AND ${hasId}
       AND (cardinality(phrase) = 1 OR ends_phrase(phrase, id, positions))
     ORDER BY id DESC LIMIT ${limit}) AS found
   ORDER BY id DESC LIMIT ${limit}`;

const UP_TO_TRACE = "id < (CAST(:trace AS BIGINT) + 1) << 28";

export function searchIndex(db: Database): SearchIndex {
  function write(sql: string): SearchIndex["add"] {
    const query = db.query<Words & { terms: string }>(sql);
    return {
      sql: query.sql,
      run: (words) => query.run({ ...words, terms: termsOf(words.text).join(" ") }),
    };
  }
  return {
    add: write(
      `INSERT INTO words (term, id, positions)
       SELECT ${TERM} COLLATE "C", ${ROW_ID}, array_agg(CAST(position AS INTEGER))
       FROM ${TERMS} GROUP BY 1`,
    ),
    remove: write(
      `DELETE FROM words WHERE id = ${ROW_ID} AND term = ANY (ARRAY(SELECT ${TERM} FROM ${TERMS}))`,
    ),
    tracesFrom: db.query(
      `SELECT coalesce(json_agg(DISTINCT id >> 28), '[]') AS traces_json, count(*) AS rows
       FROM (${matches(UP_TO_TRACE, TRACE_LOOKUP_ROWS)}) AS newest`,
    ),
    inTrace: db.query(matches(`${UP_TO_TRACE} AND id >= :trace << 28`, 1)),
    termFrom: db.query("SELECT term FROM words WHERE term >= :from ORDER BY term LIMIT 1"),
  };
}
