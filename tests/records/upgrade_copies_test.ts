import { cpSync, utimesSync } from "node:fs";
import { expect } from "expect";
import { RUN_STORE, TRACE_STORE } from "../../core/maintenance/backup/contents.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { createWorld } from "../support/world.ts";
import { DAY, sweepAfter } from "./support.ts";

const STORES = ["serve-state/ray.runs.db", "serve-state/ray.db", "state/ray.runs.db"];
const COPIES = STORES.map((store) => `.raymond/${store}.before-upgrade`);

/** Each store is in the first format, and has been opened by today's ray. */
async function upgradedProject() {
  const project = createProject();
  for (const store of STORES) {
    const name = store.endsWith("ray.db") ? TRACE_STORE : RUN_STORE;
    const old = inRepository(`tests/fixtures/runs-1-traces-1/backup/${name}`);
    cpSync(old, project.path(`.raymond/${store}`));
  }
  await project.ray("--list");
  const daemon = await project.serve();
  await daemon.get("/readyz");
  expect(COPIES.filter(project.has)).toEqual(COPIES);
  return Object.assign(project, { daemon });
}

Deno.test("an erasure removes the copies from before an upgrade", async () => {
  await using project = await upgradedProject();
  const { status, body } = await project.daemon.call("DELETE", "/v1/api/subjects/user-17");
  expect([status, body.note]).toEqual([200, undefined]);
  expect(COPIES.filter(project.has)).toEqual([]);
});

Deno.test("prune removes the copies of each pool that it prunes, unless it is a dry run", async () => {
  await using project = await upgradedProject();
  const leftByPrune = async (...flags) => {
    await project.ray("prune", "--older-than", "30d", ...flags);
    return COPIES.filter(project.has);
  };
  expect(await leftByPrune("--dry-run")).toEqual(COPIES);
  expect(await leftByPrune()).toEqual(COPIES.slice(0, 2));
  await project.daemon.process.kill("SIGTERM");
  expect(await leftByPrune()).toEqual([]);
});

Deno.test("the sweep removes the copies after a week", async () => {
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

Deno.test("an erasure names a copy that it could not remove", async () => {
  await using world = await createWorld({ [`${COPIES[0]}/inside`]: "" });
  const { body } = await world.call("DELETE", "/v1/api/subjects/user-17");
  expect(body.note).toContain(`Left on disk: ${world.folder.path(COPIES[0])}`);
});
