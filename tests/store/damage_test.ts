import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { openStore } from "../../core/store/store.ts";
import { openTraceStore } from "../../core/store/traces/store.ts";
import { createFolder } from "../support/folder.ts";
import { createStepsWorld } from "../support/steps.ts";

Deno.test("a store that was cut to zero bytes is refused, and its log is left alone", () => {
  for (const open of [openStore, openTraceStore]) {
    using folder = createFolder();
    open(folder.path("a.db"))[Symbol.dispose]();
    folder.write({ "a.db": "", "a.db-wal": "commits" });
    for (const readOnly of [false, true]) {
      expect(() => open(folder.path("a.db"), { readOnly })).toThrow("was cut to zero bytes");
    }
    expect([folder.read("a.db"), folder.read("a.db-wal")]).toEqual(["", "commits"]);
  }
});

Deno.test("a store that a crash left empty while it was being made is made again", () => {
  using folder = createFolder({ "a.db.new": "", "a.db": "" });
  using store = openStore(folder.path("a.db"));
  expect(store.upkeep.counts.one().runningRuns).toBe(0);
  expect(folder.has("a.db.new")).toBe(false);
});

Deno.test("a store that is cut while in use acknowledges nothing more", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("a.db"));
  const write = () => store.transact(() => store.upkeep.noteDeletion.run());
  await write();
  Deno.truncateSync(folder.path("a.db"));
  await expect(write()).rejects.toThrow("was cut to zero bytes");
  expect((await store.lost).message).toContain("was cut to zero bytes");
});

Deno.test("/readyz is 503 while another program's lock makes starts 503", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("done", []);
  const statuses = async () => [
    (await world.get("/readyz")).status,
    (await world.steps.post("/runs", { definition_id: "done" })).status,
  ];
  expect(await statuses()).toEqual([200, 200]);
  using other = new DatabaseSync(world.pool.storeFile);
  other.exec("BEGIN IMMEDIATE");
  expect(await statuses()).toEqual([503, 503]);
  other.exec("ROLLBACK");
  expect(await statuses()).toEqual([200, 200]);
});
