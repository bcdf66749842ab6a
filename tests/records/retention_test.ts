import { expect } from "expect";
import { maintenanceOptions } from "../../cli/commands/serve_flags.ts";
import { reopenRun } from "../../core/engine/runs.ts";
import { record } from "../../core/engine/journal.ts";
import { createStepsWorld } from "../support/steps.ts";
import {
  ASK,
  DAY,
  endedStateRun,
  endedStepRun,
  filesHolding,
  HOUR,
  NOTE,
  rowsOfRunStore,
  statusOf,
  sweepAfter,
  traceLanded,
} from "./support.ts";

const MARKER = "zebrafinch";

Deno.test("the sweep deletes what is past its project's days, and nothing live", async () => {
  const maintenance = maintenanceOptions(
    { project: { archive: { retention_days: 30 } } },
    { "retention-days": 7 },
  );
  await using world = await createStepsWorld({ maintenance }, { ...NOTE, ...ASK });
  const old = await endedStateRun(world, "note", { input: MARKER });
  const archived = await endedStepRun(world, { project: "archive" });
  const oldStep = await endedStepRun(world, { input: MARKER });
  const live = await world.start("ask");
  const ask = await live.nextAsk();
  await traceLanded(world, oldStep.first.trace_id);
  const aside = ".raymond/serve-state/abandoned/2027-01-04T09-00-00.123456789Z";
  world.folder.write({
    [`${aside}/w.json`]: JSON.stringify({ run: { project: "default" } }, null, 2),
  });

  await sweepAfter(world, 6 * DAY);
  const young = await endedStepRun(world);
  expect([await statusOf(world, old), world.folder.has(aside)]).toEqual([200, true]);
  await sweepAfter(world, DAY + HOUR);

  const statuses = [old, oldStep, archived, young, live].map((run) => statusOf(world, run));
  expect(await Promise.all(statuses)).toEqual([404, 404, 200, 200, 200]);
  expect((await world.get(`/v1/api/traces/${oldStep.first.trace_id}`)).status).toBe(404);
  expect(filesHolding(world.pool.homeDir, MARKER)).toEqual([]);
  expect(world.folder.has(aside)).toBe(false);
  expect((await world.get("/v1/api/audit?action=cancel_run")).body).toHaveLength(2);
  expect((await ask.answer("yes")).status).toBe(200);
  expect(world.logged.filter(({ level }) => level === "error")).toEqual([]);
});

Deno.test("by default all is kept, but for debug output 14 days after its run", async () => {
  await using world = await createStepsWorld({}, { ...NOTE, ...ASK });
  const ended = await endedStateRun(world, "note", { input: "x" });
  const live = await world.start("ask");
  await live.nextAsk();
  const hasOutput = ({ id }) => world.folder.has(`.raymond/debug/${id}`);

  await sweepAfter(world, 13 * DAY);
  expect(hasOutput(ended)).toBe(true);
  await sweepAfter(world, 400 * DAY);
  expect([hasOutput(ended), hasOutput(live)]).toEqual([false, true]);
  expect(await statusOf(world, ended)).toBe(200);
  expect(world.folder.has(`.raymond/tasks/${ended.id}/main/note`)).toBe(true);
});

Deno.test("a deletion that a crash cut short is finished at the next start", async () => {
  await using world = await createStepsWorld({}, ASK);
  const run = await world.start("ask");
  await run.nextAsk();
  await run.cancel();
  await sweepAfter(world, HOUR);
  const { engine } = world.daemon.runtime;
  await engine.command(({ store }) => store.upkeep.beginRemoval.run({ rootId: run.id }));
  await expect(engine.command((tx) => reopenRun(tx, run.id))).rejects.toThrow("being deleted");

  await world.restart();
  await sweepAfter(world, 0);
  expect(await statusOf(world, run)).toBe(404);
  expect(world.folder.has(`.raymond/tasks/${run.id}`)).toBe(false);
  expect(rowsOfRunStore(world, "SELECT hash FROM scopes")).toEqual([]);
});

Deno.test("a long run is deleted in slices, with other work in between", async () => {
  await using world = await createStepsWorld({}, NOTE);
  const { id: runId } = await endedStateRun(world, "note");
  const { engine } = world.daemon.runtime;
  const print = { kind: "print_output", payload: { agent_id: "main", content: "" } };
  await engine.command((tx) => Array.from({ length: 3000 }, () => record(tx, runId, print)));

  const deleting = world.daemon.maintenance.deleteRun(engine.store.runs.byId.get({ id: runId }));
  const sizes = new Set();
  while (engine.store.runs.byId.get({ id: runId })) {
    await engine.command(() => {});
    sizes.add(rowsOfRunStore(world, "SELECT count(run_id) AS rows FROM journal")[0].rows);
  }
  await deleting;
  expect(sizes.size).toBeGreaterThan(4);
  expect([...sizes].at(-1)).toBe(0);
});
