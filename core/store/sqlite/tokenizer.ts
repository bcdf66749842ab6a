import { DatabaseSync } from "node:sqlite";

/** Gives the function that splits a text into terms. SQL reaches a tokenizer only through a table. */
export function tokenizer(): (text: string) => string[] {
  const db = new DatabaseSync(":memory:");
  db.exec(`
    CREATE VIRTUAL TABLE words USING fts5(
      text, content = '', tokenize = "unicode61 remove_diacritics 2 categories 'L* N* Co M*'");
    CREATE VIRTUAL TABLE terms USING fts5vocab(words, instance)`);
  const insert = db.prepare("INSERT INTO words VALUES (?)");
  const terms = db.prepare("SELECT term FROM terms ORDER BY offset");
  return (text) => {
    db.exec("BEGIN");
    try {
      insert.run(text);
      return terms.all().map(({ term }) => String(term));
    } finally {
      db.exec("ROLLBACK");
    }
  };
}
