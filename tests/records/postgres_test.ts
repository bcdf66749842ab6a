// A project's records on PostgreSQL: its files are in the store, and it moves there and back whole.

import { readFileSync, rmSync } from "node:fs";
import { expect } from "expect";
import { backUp, readContents } from "../../core/maintenance/backup.ts";
import { checkRuns } from "../../core/maintenance/doctor/stores.ts";
import { restore } from "../../core/maintenance/restore.ts";
import { createFolder } from "../support/folder.ts";
import { createDatabase, execute, postgresTest } from "../support/postgres.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";
import { createLab, span } from "../traces/lab.ts";
import { endedStateRun, NOTE, rowsOf } from "./support.ts";

const REVIEW = {
  "review/START.sh": `cd "$RAYMOND_TASK_FOLDER"; echo draft > text; ln -s text link
    echo '<ask next="SIGN" upload_slots="scan" display_files="text">Good?</ask>'`,
  "review/SIGN.sh": `cd "$RAYMOND_TASK_FOLDER"; cat asks/*/scan >> link
    echo '<ask next="END">Sure?</ask>'`,
  "review/END.sh": `echo "<result>$(cat "$RAYMOND_TASK_FOLDER/text")</result>"`,
  "review/workflow.yaml": "",
};

function scanOf(text) {
  const form = new FormData();
  form.set("scan", new File([text], "scan"));
  return form;
}

/** The next daemon has the database, and nothing of this machine's. */
function loseDisk(world, options) {
  const lose = (name) =>
    rmSync(world.folder.path(`.raymond/${name}`), { recursive: true, force: true });
  return world.restart({ ...options, whileDown: () => ["tasks", "task-revisions"].forEach(lose) });
}

async function finish(run) {
  await (await run.nextAsk()).answer("yes");
  return (await run.ended()).result;
}

postgresTest("task folders, an ask's files and a fork's outlast the daemon's disk", async () => {
  await using world = await createWorld(REVIEW, { isOnPostgres: true });
  const run = await world.start("review");
  const ask = await run.nextAsk();
  await loseDisk(world);
  expect((await world.get(`${ask.path}/files/text`)).body).toBe("draft\n");

  // While it drains, the daemon takes the answer and starts no step that would store the upload.
  await loseDisk(world);
  await world.daemon.runtime.worker.drain();
  expect((await world.post(ask.path, scanOf("ink"))).status).toBe(200);
  await loseDisk(world);
  await run.nextAsk();

  await loseDisk(world);
  await world.daemon.runtime.worker.drain();
  const { body: fork } = await world.post(`/v1/api${run.path}/fork`, { at: "SIGN" });
  expect((await world.post(`${run.path}/cancel`)).status).toBe(200);
  expect((await world.call("DELETE", run.path)).status).toBe(204);
  expect(world.folder.has(`.raymond/task-revisions/${run.id}`)).toBe(false);
  await loseDisk(world);
  expect(await finish(world.run(fork.run_id))).toBe("draft\ninkink");
});

postgresTest(
  "an edit in a task folder stays, unless the store has gone on without it",
  async () => {
    await using world = await createWorld(REVIEW, { isOnPostgres: true });
    const [edited, outdated] = [await world.start("review"), await world.start("review")];
    const textOf = ({ id }) => `.raymond/tasks/${id}/main/text`;
    const notes = world.folder.path(`.raymond/task-revisions/${outdated.id}`);
    await outdated.nextAsk();
    const [{ name }] = Deno.readDirSync(notes);
    const oldNote = readFileSync(`${notes}/${name}`);
    for (const run of [edited, outdated]) {
      await world.post((await run.nextAsk()).path, scanOf("ink"));
      await until(async () => (await run.asks())[0]?.prompt === "Sure?");
    }
    await world.restart({
      whileDown() {
        world.folder.write({ [textOf(edited)]: "by hand", [textOf(outdated)]: "draft\n" });
        Deno.writeFileSync(`${notes}/${name}`, oldNote);
      },
    });
    expect([await finish(edited), await finish(outdated)]).toEqual(["by hand", "draft\nink"]);
  },
);

postgresTest("task folders that runs would share are refused", async () => {
  const config = { task_folder_pattern: "shared/{{agent_id}}" };
  await using world = await createWorld(NOTE, { isOnPostgres: true, config });
  await expect(world.start("note")).rejects.toThrow("task folders of its own");
});

postgresTest("a project moves up from SQLite and back, and every row is the same", async () => {
  await using lab = await createLab({ isOnPostgres: false }, { ...REVIEW, ...NOTE });
  using database = createDatabase({ isEmpty: true });
  using shelf = createFolder();
  const odd = "b\u0001\u0002 退款单";
  await lab.ingest(span(1, 1, { name: odd, input: "needle", correlation: { user_id: odd } }));
  expect(await lab.found({ q: "needle 退款" })).toEqual([1]);
  await lab.steps.publish({
    event: "e",
    key: "k".repeat(200),
    payload: { odd, nul: "\0", lone: "\ud800" },
  });
  const gone = await endedStateRun(lab, "note", { input: "gone" });
  const run = await lab.start("review");
  const ask = await run.nextAsk();
  await lab.call("DELETE", gone.path);
  await lab.traceOf(run);

  const onPostgres = { ...lab.pool, database: { url: database.url } };
  const elsewhere = (name) => ({
    ...onPostgres,
    ...Object.fromEntries(
      ["homeDir", "poolDir", "storeFile", "traceFile"].map((key) => [
        key,
        lab.pool[key].replace(lab.folder.dir, shelf.path(name)),
      ]),
    ),
  });
  const save = (pool, name) => backUp(pool, lab.folder.dir, shelf.path(name), 0);
  const load = (pool, name) => restore(pool, shelf.path(name), readContents(shelf.path(name)));
  expect([...checkRuns(onPostgres, 1)][0].message).toContain("will be made");
  await save(lab.pool, "up");
  await load(elsewhere("restorer"), "up");
  await expect(load(elsewhere("restorer"), "up")).rejects.toThrow("replaces no store");
  expect([...checkRuns(onPostgres, 1)].map(({ message }) => message)).toEqual([
    expect.stringContaining(`${database.name} is sound`),
    expect.stringContaining("stores from before PostgreSQL are still here"),
    "0 definition versions, 1 running run",
    "No daemon is running, so these runs stand still",
  ]);

  await save(onPostgres, "down");
  for (const file of ["ray.runs.db", "ray.db"]) {
    const [before, after] = ["up", "down"].map((name) => tablesOf(shelf.path(`${name}/${file}`)));
    expect(Object.values(before).flat().length).toBeGreaterThan(5);
    expect(after).toEqual(before);
  }

  await loseDisk(lab, { pool: onPostgres });
  expect(await lab.found({ q: "needle 退款" })).toEqual([1]);
  await lab.post(ask.path, scanOf("ink"));
  await until(async () => (await run.asks())[0]?.prompt === "Sure?");
  await lab.traceOf(await endedStateRun(lab, "note", { input: "haystack" }));
  expect(execute(database.url, "SELECT count(*) FROM runs")).toEqual([{ count: 2 }]);

  await save(onPostgres, "back");
  const onSqlite = {
    ...lab.pool,
    storeFile: `${lab.pool.storeFile}2`,
    traceFile: `${lab.pool.traceFile}2`,
  };
  await load({ ...onSqlite, poolDir: shelf.path("restorer") }, "back");
  await loseDisk(lab, { pool: onSqlite });
  expect((await lab.list({ q: "haystack" })).traces).toHaveLength(1);
  expect(await finish(run)).toBe("draft\nink");
});

/** Without the search index, and what moving up adds: the task folders' files. */
function tablesOf(file) {
  const names = rowsOf(file, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    .map(({ name }) => name).filter((name) => !/^(sqlite_|words|terms|blob|task_files)/.test(name));
  return Object.fromEntries(names.map((name) => [
    name,
    rowsOf(file, `SELECT * FROM ${name} ${name === "run_counts" ? "WHERE count > 0" : ""}`)
      .map((row) => JSON.stringify(row).replace(',\\"storesTaskFolders\\":true', "")).sort(),
  ]));
}
