import { readFileSync, renameSync } from "node:fs";
import { expect } from "expect";
import { openSqlite } from "../../core/store/sqlite/open.ts";
import { fileUpkeep } from "../../core/store/sqlite/upkeep.ts";
import { createFolder } from "../support/folder.ts";
import { filesHolding } from "./support.ts";

const SCHEMA = "CREATE TABLE notes (owner, rank, body); CREATE INDEX owners ON notes (owner, rank)";

Deno.test("copies that rebalancing leaves behind are wiped, while others write", async () => {
  using folder = createFolder();
  const db = openSqlite(folder.path("notes.db"), [SCHEMA], {});
  const insert = db.prepare("INSERT INTO notes VALUES (?, ?, ?)");
  const add = (index, owner) =>
    insert.run(owner, index * 7919 % 10_007, owner.repeat(index % 97 ? index * 31 % 60 : 2000));
  db.exec("BEGIN");
  for (let index = 0; index < 12_000; index++) add(index, `owner-${index * index % 11}.`);
  db.exec("UPDATE notes SET body = body || hex(zeroblob(rank % 100)) WHERE rank % 2");
  db.exec("COMMIT; DELETE FROM notes WHERE owner = 'owner-3.'; PRAGMA wal_checkpoint(TRUNCATE)");
  const everything = () => db.prepare("SELECT * FROM notes WHERE owner <> 'late'").all();
  const before = JSON.stringify(everything());
  expect(filesHolding(folder.dir, "owner-3.")).toEqual(["notes.db"]);

  let isWiped;
  fileUpkeep(db).compact(new AbortController().signal).then((done) => isWiped = done);
  let added = 0;
  while (isWiped === undefined) await new Promise((go) => setImmediate(go, add(added++, "late")));

  expect(isWiped).toBe(true);
  expect(added).toBeGreaterThan(2);
  expect(db.prepare("PRAGMA integrity_check").get().integrity_check).toBe("ok");
  expect(JSON.stringify(everything()) === before).toBe(true);
  db.close();
  expect(filesHolding(folder.dir, "owner-3.")).toEqual([]);
});

Deno.test("a file that takes a store's place is not wiped as that store", async () => {
  using folder = createFolder();
  openSqlite(folder.path("other.db"), [SCHEMA], {}).close();
  const db = openSqlite(folder.path("notes.db"), [SCHEMA], {});
  const bytes = readFileSync(folder.path("other.db"));
  const compacting = fileUpkeep(db).compact(new AbortController().signal);
  renameSync(folder.path("other.db"), folder.path("notes.db"));
  await expect(compacting).rejects.toThrow("was replaced while in use");
  db.close();
  expect(readFileSync(folder.path("notes.db")).equals(bytes)).toBe(true);
});

// A handle in use closes late, and closing it drops the locks of the store's next connection.
Deno.test("wiping has no call on the file in flight when the store may be closed", async () => {
  using folder = createFolder();
  const db = openSqlite(folder.path("notes.db"), [SCHEMA], { isSoleWriter: true });
  let isWiped;
  fileUpkeep(db).compact(new AbortController().signal).then((done) => isWiped = done);
  // A new store takes one slice. No call in the background can come back between microtasks.
  for (let turn = 0; turn < 100; turn++) await undefined;
  expect(isWiped).toBe(true);
  db.close();
});
