import { cpSync, utimesSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { RUN_STORE, TRACE_STORE } from "../../core/maintenance/backup.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { createWorld } from "../support/world.ts";
import { DAY, sweepAfter } from "./support.ts";

const STORES = ["serve-state/ray.runs.db", "serve-state/ray.db", "state/ray.runs.db"];
const COPIES = STORES.map((store) => `.raymond/${store}.before-upgrade`);

/** Each store is in the first format. */
function oldProject() {
  const project = createProject();
  for (const store of STORES) {
    const name = store.endsWith("ray.db") ? TRACE_STORE : RUN_STORE;
    const old = inRepository(`tests/fixtures/runs-1-traces-1/backup/${name}`);
    cpSync(old, project.path(`.raymond/${store}`));
  }
  return project;
}

async function upgradedProject() {
  const project = oldProject();
  await project.ray("--list");
  const daemon = await project.serve();
  await daemon.get("/readyz");
  expect(COPIES.filter(project.has)).toEqual(COPIES);
  return Object.assign(project, { daemon });
}

sqliteTest("doctor reports an older format, and no mere look at a store upgrades it", async () => {
  await using project = oldProject();
  const bytes = () =>
    STORES.map((store) => Deno.readFileSync(project.path(`.raymond/${store}`)).toHex());
  const before = bytes();

  const { groups } = JSON.parse((await project.ray("doctor", "--json")).stdout);
  const older = { status: "warn", findings: [{ message: expect.stringContaining("format 1;") }] };
  expect(groups.filter(({ name }) => name !== "limits").slice(-4)).toMatchObject([
    older,
    older,
    older,
    older,
  ]);
  expect(await project.ray("prune", "--older-than", "0", "--dry-run"))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("an older ray") });
  expect(bytes().map((hex, index) => hex === before[index])).toEqual([true, true, true]);

  // These two also look for the run in the daemon's store.
  expect((await project.ray("--status", "nobody")).stderr).toContain("an older ray");
  expect((await project.ray("--resume", "nobody")).stderr).toContain("not found");
  expect(COPIES.filter(project.has)).toEqual([COPIES[2]]);
});

sqliteTest("each command that upgrades a run store imports its conversations", async () => {
  const [daemons, , own] = STORES;
  for (
    const [args, stores] of [
      [["prune", "--older-than", "30d"], [daemons, own]],
      [["backup", "saved"], [daemons]],
      [["--list"], [own]],
      [["restore", inRepository("tests/fixtures/runs-1-traces-1/backup")], [daemons]],
    ]
  ) {
    await using project = args[0] === "restore" ? createProject() : oldProject();
    expect(await project.ray(...args)).toMatchObject({ code: 0 });
    for (const store of stores) {
      using db = new DatabaseSync(project.path(`.raymond/${store}`));
      expect([args, db.prepare("SELECT * FROM conversation_imports").all()]).toEqual([args, []]);
    }
  }
});

sqliteTest("an erasure removes the copies from before an upgrade", async () => {
  await using project = await upgradedProject();
  const { status, body } = await project.daemon.call("DELETE", "/v1/api/subjects/user-17");
  expect([status, body.note]).toEqual([
    200,
    expect.stringMatching(/^Parked events[^.]+\. Each[^.]+\.$/),
  ]);
  expect(COPIES.filter(project.has)).toEqual([]);
});

sqliteTest(
  "prune removes the copies that are as old as what it prunes, unless it is a dry run",
  async () => {
    await using project = await upgradedProject();
    const leftByPrune = async (...flags) => {
      await project.ray("prune", "--older-than", "30d", ...flags);
      return COPIES.filter(project.has);
    };
    expect(await leftByPrune()).toEqual(COPIES);
    for (const copy of COPIES) utimesSync(project.path(copy), 0, new Date(Date.now() - 31 * DAY));
    expect(await leftByPrune("--dry-run")).toEqual(COPIES);
    expect(await leftByPrune()).toEqual(COPIES.slice(0, 2));
    await project.daemon.process.kill("SIGTERM");
    expect(await leftByPrune()).toEqual([]);
  },
);

sqliteTest("the sweep removes the copies after a week", async () => {
  await using world = await createWorld();
  const { folder, clock } = world;
  await sweepAfter(world, 0);
  for (const copy of COPIES) {
    folder.write({ [copy]: "old" });
    utimesSync(folder.path(copy), new Date(), new Date(clock.nowMs()));
  }
  await sweepAfter(world, 6.9 * DAY);
  expect(COPIES.filter(folder.has)).toEqual(COPIES);
  await sweepAfter(world, 0.2 * DAY);
  expect(COPIES.filter(folder.has)).toEqual([]);
});

sqliteTest("an erasure names a copy that it could not remove", async () => {
  await using world = await createWorld({ [`${COPIES[0]}/inside`]: "" });
  const { body } = await world.call("DELETE", "/v1/api/subjects/user-17");
  expect(body.note).toContain(`Left on disk: ${world.folder.path(COPIES[0])}`);
});
