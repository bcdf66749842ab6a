import { DatabaseSync } from "node:sqlite";

/** Runs one statement on a store's file, which a daemon may have open, and gives its rows. */
export function runSql(file, sql) {
  using db = new DatabaseSync(file, { timeout: 10_000 });
  return db.prepare(sql).all();
}
