import { statSync, truncateSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { abandonActiveRuns } from "../../core/maintenance/abandoned.ts";
import { dumpOf, sqliteTest } from "../support/postgres.ts";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";
import {
  ASK,
  endedStateRun,
  endedStepRun,
  filesHolding,
  filesUnder,
  HOUR,
  NOTE,
  statusOf,
  sweepAfter,
  traceLanded,
} from "./support.ts";

const USER = "user-4417@example.com";
const MARKER = "zebrafinch";
const correlation = { user_id: USER };

const erase = (world, user = USER, query = "") =>
  world.call("DELETE", `/v1/api/subjects/${encodeURIComponent(user)}${query}`);

Deno.test("an erased user is in no file, and everyone else stays", async () => {
  await using world = await createStepsWorld({}, { ...NOTE, ...ASK });
  const { steps, pool, folder } = world;
  await steps.define("child", [task("a"), waitFor("w")]);
  await steps.define("parent", [{ id: "c", kind: "subworkflow", definition: "child" }]);
  const tree = await steps.start("parent", {
    input: `${MARKER} `.repeat(100_000),
    title: MARKER,
    correlation,
  });
  await (await steps.lease()).complete(MARKER);
  await steps.publish({ payload: MARKER, event_id: `${MARKER}-1` });
  const state = await endedStateRun(world, "note", { input: MARKER, title: MARKER, correlation });
  const other = await endedStateRun(world, "note", {
    input: "kept",
    correlation: { user_id: "b" },
  });
  const { trace_id: traceId } = await tree.ended();
  await traceLanded(world, traceId);
  await steps.post("/scores", { trace_id: traceId, scorer_id: "s", value: 1, reason: MARKER });
  const setAside = await world.start("ask", { input: MARKER, correlation });
  const { ask_id: askId } = await setAside.nextAsk();
  folder.write({ [`.raymond/tasks/${setAside.id}/main/asks/${askId}/upload`]: MARKER });
  await world.restart({ clean: true });
  const { database } = world;
  const bytesBefore = database || statSync(pool.storeFile).size;
  expect(filesHolding(pool.homeDir, MARKER).join()).toMatch(
    database ? /debug.*abandoned.*tasks/ : /debug.*abandoned.*ray\.db.*runs\.db.*tasks/,
  );

  const { body } = await erase(world);
  expect(body).toEqual({
    project: "default",
    traces: expect.any(Number),
    spans: expect.any(Number),
    scores: 1,
    logs: 0,
    metrics: 0,
    feedback: 0,
    datasets: [],
    deleted: body.traces + body.spans + 1,
    runs_erased: 4,
    runs_in_flight: 0,
    ...database && { note: expect.stringMatching(/^PostgreSQL's own files/) },
  });
  expect(filesHolding(pool.homeDir, MARKER)).toEqual([]);
  expect(filesHolding(pool.homeDir, USER)).toEqual([]);
  if (database) expect(dumpOf(database.url)).not.toMatch(RegExp(`${MARKER}|${USER}`));
  else expect(statSync(pool.storeFile).size).toBeLessThan(bytesBefore / 2);
  expect([await statusOf(world, tree), await statusOf(world, state)]).toEqual([404, 404]);
  expect((await other.read()).result).toBe("kept");
  expect(folder.read(`.raymond/tasks/${other.id}/main/note`)).toBe("kept\n");
  expect((await world.get("/v1/api/audit?action=erase_subject")).body).toHaveLength(1);
});

Deno.test("a set-aside run is read in parts, and another user's only as far as its id", async () => {
  const model = () => '<ask next="START">Go\u2028on?</ask>';
  await using world = await createStepsWorld({ model }, { "talk/START.md": "Hello" });
  const input = `${MARKER}\n  "run": {\n  },`;
  const own = await world.start("talk", { input, correlation });
  await own.nextAsk();
  const other = await world.start("talk", { correlation: { user_id: "b" } });
  await other.nextAsk();
  await world.restart({ clean: true });
  const setAside = () => filesUnder(`${world.pool.poolDir}/abandoned`);
  // Longer than any string can be, though it takes no room on disk.
  const othersFile = setAside().find((file) => file.includes(other.id));
  truncateSync(othersFile, 2 ** 30);

  const { body } = await erase(world);
  expect(body).toMatchObject({ runs_erased: 1, note: expect.stringMatching(/there: c1\.( |$)/) });
  expect(setAside()).toEqual([othersFile]);
  expect([own, other].map(({ id }) => world.folder.has(`.raymond/tasks/${id}`))).toEqual([
    false,
    true,
  ]);
});

Deno.test("a run that a crash left both set aside and live keeps its files", async () => {
  await using world = await createStepsWorld({}, ASK);
  const run = await world.start("ask", { correlation });
  await run.nextAsk();
  const { engine } = world.daemon.runtime;
  await abandonActiveRuns({ ...engine, command() {} }, world.pool);

  expect((await erase(world)).body).toMatchObject({ runs_erased: 0, runs_in_flight: 1 });
  expect(filesUnder(`${world.pool.poolDir}/abandoned`)).toEqual([]);
  expect(world.folder.has(`.raymond/tasks/${run.id}`)).toBe(true);
});

Deno.test("no queued span of an erased run lands afterwards", async () => {
  await using world = await createStepsWorld();
  const erased = await endedStepRun(world, { input: MARKER, correlation });
  await erase(world);
  await traceLanded(world, (await endedStepRun(world)).first.trace_id);
  expect((await world.get(`/v1/api/traces/${erased.first.trace_id}`)).status).toBe(404);
});

Deno.test("erasure keeps to one project, and needs a user", async () => {
  await using world = await createStepsWorld();
  const run = await endedStepRun(world, { project: "shop", correlation });
  expect((await erase(world)).body).toMatchObject({ deleted: 0, runs_erased: 0 });
  expect([(await erase(world, " ")).status, (await erase(world, "")).status]).toEqual([400, 400]);
  expect(await statusOf(world, run)).toBe(200);
  expect((await erase(world, USER, "?project=shop")).body.runs_erased).toBe(1);
});

Deno.test("the note names live runs and conversations; parked events stay", async () => {
  const model = () => "<result>ok</result>";
  await using world = await createStepsWorld({ model }, { ...ASK, "talk/START.md": "Hello" });
  await endedStateRun(world, "talk", { correlation });
  const live = await world.start("ask", { correlation });
  const ask = await live.nextAsk();
  await world.steps.publish({ payload: "early" });

  const { body } = await erase(world);
  expect(body).toMatchObject({ runs_erased: 1, runs_in_flight: 1 });
  expect(body.note).toContain(live.id);
  expect(body.note).toMatch(/conversations.*: c1\./);
  expect(JSON.stringify(body)).not.toContain(USER);
  await ask.answer("yes");
  expect((await live.ended()).result).toBe("done");
  const waiter = await world.steps.begin([waitFor("w")]);
  expect((await waiter.detail()).attempts[0].output).toBe("early");
});

Deno.test("an erasure takes the parked events that name the user, and counts the others", async () => {
  await using world = await createStepsWorld();
  await world.steps.publish({ key: USER, payload: MARKER });
  await world.steps.publish({ key: "order", payload: { user_id: USER, text: MARKER } });
  await world.steps.publish({ payload: "another's" });
  expect((await erase(world)).body.note).toContain("may be about the user: 1.");
  expect(filesHolding(world.folder.dir, MARKER)).toEqual([]);
  const waiter = await world.steps.begin([waitFor("w")]);
  expect((await waiter.detail()).attempts[0].output).toBe("another's");
});

sqliteTest("a shared task folder is left and named, but for the run's own asks", async () => {
  const config = { task_folder_pattern: "shared/{{agent_id}}" };
  await using world = await createStepsWorld({ config }, ASK);
  const run = await world.start("ask", { correlation });
  const { ask_id: askId } = await run.nextAsk();
  await run.cancel();
  const asks = ".raymond/shared/main/asks";
  world.folder.write({ [`${asks}/${askId}/upload`]: MARKER, [`${asks}/ask_main_1/upload`]: "b" });

  const { note } = (await erase(world)).body;
  expect(note).toContain(`${world.folder.path(".raymond/shared/main")} (other runs share it)`);
  expect(filesHolding(world.pool.homeDir, MARKER)).toEqual([]);
  expect(world.folder.read(`${asks}/ask_main_1/upload`)).toBe("b");
});

sqliteTest("bytes that a reader holds on to are owned up to, and wiped by the sweep", async () => {
  await using world = await createStepsWorld();
  await endedStepRun(world, { input: MARKER, correlation });
  await sweepAfter(world, HOUR);
  const reader = new DatabaseSync(world.pool.storeFile, { readOnly: true });
  reader.exec("BEGIN; SELECT count(*) FROM runs");
  expect((await erase(world)).body.note).toContain("may still be in the stores' files");
  reader.close();
  await sweepAfter(world, HOUR);
  expect(filesHolding(world.pool.homeDir, MARKER)).toEqual([]);
});
