import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { openStore } from "../../core/store/store.ts";
import { createFolder } from "../support/folder.ts";

Deno.test("no query reads a whole table", () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"));
  const db = new DatabaseSync(folder.path("runs.db"));
  const tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all()
    .map(({ name }) => name);
  const queries = Object.values(store).flatMap((part) => Object.values(part ?? {}))
    .filter((member) => member.sql);
  const scanning = queries.filter(({ sql }) =>
    db.prepare(`EXPLAIN QUERY PLAN ${sql}`).all()
      .some(({ detail }) => tables.some((table) => detail === `SCAN ${table}`))
  );
  db.close();
  expect(queries.length).toBeGreaterThan(30);
  expect(scanning.map(({ sql }) => sql)).toEqual([]);
});
