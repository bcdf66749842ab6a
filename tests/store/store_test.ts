import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { openSqlite } from "../../core/store/sqlite/open.ts";
import { tryLock } from "../../core/store/lock.ts";
import { openStore } from "../../core/store/store.ts";
import { createFolder } from "../support/folder.ts";

const RUN = {
  form: "state",
  project: "p",
  definitionId: "w",
  definitionVersion: 1,
  correlation: {},
};
const insertRun = (store, id) =>
  store.runs.add({ ...RUN, id, rootId: id, depth: 0, traceId: "", spanId: "" }, 1);
const ids = (store) => store.runs.stateRunIds.all({ statuses: ["running"] }).map(({ id }) => id);

Deno.test("commands that arrive together share a commit, and one that fails undoes only itself", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("pool/runs.db"));
  using outsider = openStore(folder.path("pool/runs.db"), { readOnly: true });

  const fail = () => {
    insertRun(store, "b");
    throw new Error("changed my mind");
  };
  const outcomes = await Promise.allSettled([
    store.transact(fail),
    store.transact(fail),
    store.transact(() => insertRun(store, "a").id),
    store.transact(fail),
    store.transact(() => (insertRun(store, "c"), ids(outsider))),
  ]);

  expect(outcomes.map(({ value, reason }) => value ?? reason.message))
    .toEqual(["changed my mind", "changed my mind", "a", "changed my mind", []]);
  expect(ids(outsider)).toEqual(["a", "c"]);
});

Deno.test("a store is durable and private", () => {
  using folder = createFolder();
  const db = openSqlite(folder.path("pool/runs.db"), ["CREATE TABLE t (x)"], {});
  expect(db.prepare("PRAGMA synchronous").get().synchronous).toBe(2);
  expect(db.prepare("PRAGMA fullfsync").get().fullfsync).toBe(1);
  expect(db.prepare("PRAGMA journal_mode").get().journal_mode).toBe("wal");
  const modes = ["pool", "pool/runs.db", "pool/runs.db-wal"]
    .map((name) => Deno.statSync(folder.path(name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);
  db.close();
});

Deno.test("a store from a newer version is refused, untouched", () => {
  using folder = createFolder();
  const path = folder.path("runs.db");
  const db = new DatabaseSync(path);
  db.exec("CREATE TABLE future (x); PRAGMA user_version = 999");
  db.close();
  const before = Deno.readFileSync(path);
  expect(() => openStore(path)).toThrow(/newer ray/);
  expect(Deno.readFileSync(path)).toEqual(before);
});

Deno.test("a file that is no store is named, with what to do", () => {
  using folder = createFolder({
    "runs.db": "not a database, but long enough to look for one".repeat(9),
  });
  expect(() => openStore(folder.path("runs.db"))).toThrow(/runs\.db: file is not a database/);
});

Deno.test("a store that was deleted acknowledges nothing more", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("pool/runs.db"));
  folder.remove("pool");
  await expect(store.transact(() => insertRun(store, "a"))).rejects.toThrow(/was deleted/);
  expect((await store.lost).code).toBe("store_deleted");
});

Deno.test("a locked store refuses a command, and takes it once the lock is gone", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"), { busyTimeoutMs: 0 });
  const other = new DatabaseSync(folder.path("runs.db"));
  other.exec("BEGIN IMMEDIATE");
  await expect(store.transact(() => insertRun(store, "a"))).rejects.toMatchObject({
    code: "store_busy",
  });
  other.close();
  await store.transact(() => insertRun(store, "a"));
  expect(ids(store)).toEqual(["a"]);
});

Deno.test("a journal page stops at its size in bytes, but always moves on", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"));
  await store.transact(() => {
    insertRun(store, "a");
    for (const size of [10, 500, 10, 10, 10]) {
      store.journal.append.run({
        runId: "a",
        kind: "k",
        payload: { text: "x".repeat(size) },
        nowMs: 1,
      });
    }
  });
  const seqs = (after, limit) =>
    store.journal.page.all({ runId: "a", after, limit, maxBytes: 100 }).map(({ seq }) => seq);
  expect([seqs(-1, 9), seqs(0, 9), seqs(1, 2), seqs(4, 9)]).toEqual([[0, 1], [1], [2, 3], []]);
});

Deno.test("a lock has one holder at a time", () => {
  using folder = createFolder();
  {
    using _held = tryLock(folder.path("locks/a"));
    expect(tryLock(folder.path("locks/a"))).toBeUndefined();
  }
  using again = tryLock(folder.path("locks/a"));
  expect(again).toBeDefined();
});
