import { existsSync } from "node:fs";
import { expect } from "expect";
import { openSqlite } from "../../core/store/sqlite/open.ts";
import { createFolder } from "../support/folder.ts";

const FIRST = `
  CREATE TABLE parents (id INTEGER PRIMARY KEY);
  CREATE TABLE children (parent_id REFERENCES parents (id) ON DELETE CASCADE);
  INSERT INTO parents VALUES (1);
  INSERT INTO children VALUES (1)`;
const ADD_PARENT = "INSERT INTO parents VALUES (2)";

function oldStore() {
  const folder = createFolder();
  const file = folder.path("runs.db");
  openSqlite(file, [FIRST], {}).close();
  return { ...folder, file };
}

function rowCounts(file, migrations, options = {}) {
  const db = openSqlite(file, migrations, options);
  const counts = ["parents", "children"]
    .map((table) => db.prepare(`SELECT count(*) AS n FROM ${table}`).get().n);
  db.close();
  return counts;
}

Deno.test("each migration runs once, as SQL or as a function", () => {
  using old = oldStore();
  const migrations = [FIRST, ADD_PARENT, (db) => db.exec("INSERT INTO children VALUES (2)")];
  expect(rowCounts(old.file, migrations)).toEqual([2, 2]);
  expect(rowCounts(old.file, migrations)).toEqual([2, 2]);
});

Deno.test("rebuilding a table keeps its children's rows, and deletes cascade afterwards", () => {
  using old = oldStore();
  const migrations = [
    FIRST,
    `CREATE TABLE rebuilt (id INTEGER PRIMARY KEY, name TEXT);
     INSERT INTO rebuilt SELECT id, 'x' FROM parents;
     DROP TABLE parents;
     ALTER TABLE rebuilt RENAME TO parents`,
  ];
  const db = openSqlite(old.file, migrations, {});
  expect(db.prepare("SELECT * FROM children").all()).toHaveLength(1);
  db.exec("DELETE FROM parents");
  db.close();
  expect(rowCounts(old.file, migrations)).toEqual([0, 0]);
});

Deno.test("an upgrade that fails, or leaves a row without its parent, changes nothing", () => {
  using old = oldStore();
  expect(() => rowCounts(old.file, [FIRST, ADD_PARENT, "nonsense"])).toThrow(/syntax error/);
  expect(() => rowCounts(old.file, [FIRST, "DELETE FROM parents"]))
    .toThrow("a row of children has no row in parents");
  const fillDisk = "PRAGMA max_page_count = 9; INSERT INTO children VALUES (zeroblob(99999))";
  expect(() => rowCounts(old.file, [FIRST, fillDisk])).toThrow(/Cannot upgrade .* disk is full/);
  expect(rowCounts(old.file, [FIRST])).toEqual([1, 1]);
  expect(existsSync(`${old.file}.before-upgrade`)).toBe(false);
});

Deno.test("a store is copied aside, privately, before its upgrade and at no other time", () => {
  using old = oldStore();
  const copy = `${old.file}.before-upgrade`;
  rowCounts(old.file, [FIRST]);
  expect(() => rowCounts(old.file, [FIRST, ADD_PARENT], { readOnly: true })).toThrow(
    "an older ray",
  );
  expect(existsSync(copy)).toBe(false);

  expect(rowCounts(old.file, [FIRST, ADD_PARENT])).toEqual([2, 1]);
  expect(Deno.statSync(copy).mode & 0o777).toBe(0o600);
  expect(rowCounts(copy, [FIRST])).toEqual([1, 1]);
});

Deno.test("a store that an older version has open is not upgraded under it", () => {
  using old = oldStore();
  const older = openSqlite(old.file, [FIRST], {});
  expect(() => rowCounts(old.file, [FIRST, ADD_PARENT])).toThrow(/another program has it open/);
  older.exec("INSERT INTO children VALUES (1)");
  older.close();
  expect(rowCounts(old.file, [FIRST, ADD_PARENT])).toEqual([2, 2]);
});
