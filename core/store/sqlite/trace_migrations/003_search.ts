import type { SqliteDatabase } from "../database.ts";
import { indexEverySpan } from "../search_index.ts";

const SCHEMA = `
-- The index's terms in order, to find those that begin with some letters. It stores nothing.
CREATE VIRTUAL TABLE terms USING fts5vocab(words, instance);
INSERT INTO words (words) VALUES ('delete-all');

-- The index's rows of a deleted span that one slice of an erasure had no time to remove.
CREATE TABLE words_to_remove (span INTEGER NOT NULL, part INTEGER NOT NULL, text TEXT NOT NULL) STRICT;

UPDATE traces SET summary_json = json_set(summary_json, '$.totals.open', open.count)
FROM (
  SELECT id >> 22 AS trace, count(*) AS count FROM spans
  WHERE end_us IS NULL AND head_json ->> 'status' = 'unset' AND NOT head_json ->> 'is_event'
  GROUP BY 1
) AS open WHERE id = open.trace;
`;

/** Indexes every span again, now with its ids, model and error, and counts the open ones. */
export function widenSearch(db: SqliteDatabase): void {
  db.exec(SCHEMA);
  indexEverySpan(db, db.searchIndex());
}
