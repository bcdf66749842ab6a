import type { Database } from "../database.ts";
import type { Query } from "../query.ts";
import { tokenizer } from "../sqlite/tokenizer.ts";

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
