import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { openSqlite } from "../../core/store/sqlite/open.ts";
import { groupCommit } from "../../core/store/group_commit.ts";
import { fileUpkeep } from "../../core/store/sqlite/upkeep.ts";
import { createFolder } from "../support/folder.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createStepsWorld } from "../support/steps.ts";
import { filesHolding, sweepAfter } from "./support.ts";

const SCHEMA = "CREATE TABLE notes (owner, rank, body); CREATE INDEX owners ON notes (owner, rank)";
const { signal } = new AbortController();

function openNotes(folder, options = { isSoleWriter: true }) {
  const db = openSqlite(folder.path("notes.db"), [SCHEMA], options);
  const commits = groupCommit(db);
  const insert = db.prepare("INSERT INTO notes VALUES (?, ?, ?)");
  return {
    db,
    /** Rows that grow make SQLite move their neighbours, which leaves copies behind. */
    async write(from, to) {
      for (let first = from; first < to; first += 500) {
        await commits.transact(() => {
          for (let index = first; index < first + 500; index++) {
            const owner = index < 3000 && index % 7 === 0 ? "erased." : `owner-${index % 11}.`;
            insert.run(owner, index * 7919 % 10_007, owner.repeat(index * 31 % 60));
          }
          db.exec(`UPDATE notes SET body = body || hex(zeroblob(rank % 100))
            WHERE rowid > ${first} AND rank % 2`);
        });
      }
    },
    /** Gives the number of pages that were looked at. */
    async erase() {
      const { wipe } = db.wiper;
      let pagesSeen = 0;
      db.emptyLog();
      db.wiper.wipe = (
        pages,
        more,
      ) => (pagesSeen += pages.length, wipe.call(db.wiper, pages, more));
      commits.commitDeletion(() => db.exec("DELETE FROM notes WHERE owner = 'erased.'"));
      expect(await fileUpkeep(db).compact(signal)).toBe(true);
      return pagesSeen;
    },
    [Symbol.dispose]: () => db.close(),
  };
}

Deno.test("an erasure looks at as many pages in a large store as in a small one", async () => {
  const pagesSeen = [];
  for (const rows of [3000, 30_000]) {
    using folder = createFolder();
    {
      using before = openNotes(folder);
      await before.write(0, rows / 2);
    }
    using notes = openNotes(folder);
    await notes.write(rows / 2, rows);
    pagesSeen.push(await notes.erase());
    expect(filesHolding(folder.dir, "erased.")).toEqual([]);
    expect(notes.db.pragma("integrity_check")).toEqual(["ok"]);
    if (rows > 3000) expect(notes.db.pragma("page_count")[0]).toBeGreaterThan(5 * pagesSeen[1]);
  }
  expect(pagesSeen[1]).toBeLessThan(1.2 * pagesSeen[0]);
});

Deno.test("what the log holds is wiped after a crash, and whenever it starts over", async () => {
  using folder = createFolder();
  using crashed = createFolder();
  using notes = openNotes(folder);
  notes.db.pragma("wal_autocheckpoint = 700");
  await notes.write(0, 3000);
  for (const name of ["notes.db", "notes.db-wal"]) {
    crashed.write({ [name]: readFileSync(folder.path(name)) });
  }
  using recovered = openNotes(crashed);
  expect(recovered.db.wiper.isAllWiped).toBe(true);
  await recovered.erase();
  expect(filesHolding(crashed.dir, "erased.")).toEqual([]);
});

Deno.test("a store whose pages were written unseen is read whole, once", async () => {
  using folder = createFolder();
  {
    using unseen = openNotes(folder, {});
    await unseen.write(0, 6000);
  }
  using notes = openNotes(folder);
  expect(await notes.erase()).toBeGreaterThan(notes.db.pragma("page_count")[0]);
  expect(filesHolding(folder.dir, "erased.")).toEqual([]);
  expect(await notes.erase()).toBe(0);
});

sqliteTest("the daemon reads such a store at start-up, before an erasure needs it", async () => {
  await using world = await createStepsWorld();
  const flags = () =>
    [world.pool.storeFile, world.pool.traceFile].map((file) => {
      using db = new DatabaseSync(file);
      return db.prepare("PRAGMA application_id").get().application_id !== 0;
    });
  await sweepAfter(world, 0);
  expect(flags()).toEqual([true, true]);
  for (const file of [world.pool.storeFile, world.pool.traceFile]) {
    using db = new DatabaseSync(file);
    db.exec("PRAGMA application_id = 0");
  }
  await world.restart();
  await sweepAfter(world, 0);
  expect(flags()).toEqual([true, true]);
});
