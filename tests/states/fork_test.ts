import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { rowsOf } from "../records/support.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { createWorld } from "../support/world.ts";

async function forkOf(world, run, fields) {
  const { status, body } = await world.post(`/v1/api${run.path}/fork`, fields);
  expect([status, body.message]).toEqual([200, undefined]);
  return { ...world.run(body.run_id), notes: body.notes, stepKey: body.forked_from.step_key };
}

/** Calls itself as deep as its input says, and counts on the way back. */
const NESTED = {
  "flow/START.sh": `if ((RAYMOND_INPUT == 0)); then echo '<result>0</result>'
    else echo "<call return='BACK' input='$((RAYMOND_INPUT - 1))'>START</call>"; fi`,
  "flow/BACK.sh": `echo "<result>$((RAYMOND_INPUT + 1))</result>"`,
};

Deno.test("a fork has the stack of its moment, and a name means the last visit", async () => {
  await using world = await createWorld(NESTED);
  const run = await world.start("flow", { input: "3" });
  await run.ended();

  const second = await forkOf(world, run, { at: "main/BACK.sh[0]", input: "100" });
  expect((await second.ended()).result).toBe("103");
  const third = await forkOf(world, second, { at: "BACK.sh[1]", input: "200" });
  expect((await third.ended()).result).toBe("202");
  const last = await forkOf(world, run, { at: "BACK", input: "300" });
  expect([last.stepKey, (await last.ended()).result]).toEqual(["main/BACK.sh[2]", "301"]);
});

sqliteTest(
  "a checkpoint is small, however deep the stack and however large the input",
  async () => {
    await using world = await createWorld(NESTED);
    await (await world.start("flow", { input: `${" ".repeat(5000)}40` })).ended();

    const sql = "SELECT count(*) AS count, max(octet_length(body_json)) AS bytes FROM checkpoints";
    const [{ count, bytes }] = rowsOf(world.pool.storeFile, sql);
    expect(count).toBe(82);
    expect(bytes).toBeLessThan(600);
  },
);

Deno.test("a fork among several agents keeps those that had ended, and restarts the others", async () => {
  await using world = await createWorld({
    "flow/START.sh": "echo '<fork>QUICK</fork><fork>SLOW</fork><fork>SLOW</fork><join>END</join>'",
    "flow/QUICK.sh": "echo ran >> quick; echo '<result>quick</result>'",
    "flow/SLOW.sh": `echo '<ask next="DONE">Which?</ask>'`,
    "flow/DONE.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
    "flow/END.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  });
  const run = await world.start("flow");
  await run.event("agent_terminated");
  await run.event("agent_ask_started", 2);
  const first = await run.nextAsk();
  await first.answer("one");
  await (await run.nextAsk()).answer("two");
  await run.ended();

  const fork = await forkOf(world, run, { at: `${first.agent_id}/DONE.sh[0]` });
  await (await fork.nextAsk()).answer("three");

  expect(fork.notes[0]).toMatch(/Several agents were live.*SLOW\.sh\[0\]\/ask/);
  expect(JSON.parse((await fork.ended()).result).map(({ result }) => result).sort())
    .toEqual(["one", "quick", "three"]);
  expect(world.folder.lines("quick")).toEqual(["ran"]);
  expect((await forkOf(world, run, { at: "END" })).notes.join()).not.toContain("Several");
});

sqliteTest(
  "a fork has task folders of its own, and erasure takes it with its original",
  async () => {
    await using world = await createWorld({
      "flow/START.sh": `echo plan > "$RAYMOND_TASK_FOLDER/plan"
      echo "<goto input='$RAYMOND_TASK_FOLDER/plan'>EDIT</goto>"`,
      "flow/EDIT.sh": `echo "$RAYMOND_WORKFLOW_ID" >> "$RAYMOND_INPUT"; echo '<result>ok</result>'`,
    });
    const run = await world.start("flow", { correlation: { user_id: "u1" } });
    await run.ended();
    const fork = await forkOf(world, run, { at: "EDIT" });
    await fork.ended();

    const planOf = ({ id }) => world.folder.lines(`.raymond/tasks/${id}/main/plan`);
    expect([planOf(run), planOf(fork)]).toEqual([["plan", run.id], ["plan", run.id, fork.id]]);
    expect(fork.notes).toEqual([expect.stringContaining("had no workspace")]);
    expect((await world.call("DELETE", "/v1/api/subjects/u1")).body.runs_erased).toBe(2);
    expect(planOf(fork)).toEqual([]);
    expect(rowsOf(world.pool.storeFile, "SELECT 1 FROM checkpoints")).toEqual([]);
  },
);

sqliteTest(
  "a fork gets every blob of its moment, and those of one that failed go with the original",
  async () => {
    await using world = await createWorld(NESTED);
    const run = await world.start("flow", { input: "0" });
    await run.ended();
    using db = new DatabaseSync(world.pool.storeFile, { timeout: 5000 });
    // Several commands' worth, of which every other one came after the step.
    db.exec(
      `WITH RECURSIVE ids (id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM ids WHERE id < 2500)
    INSERT INTO blobs SELECT id, 'default', randomblob(32), x'00' FROM ids;
    INSERT INTO blob_refs SELECT '${run.id}', id, id % 2 * 1000 FROM blobs`,
    );
    const count = (table) => db.prepare(`SELECT count(*) AS n FROM ${table}`).get().n;
    const fork = await forkOf(world, run, { at: "START" });
    await fork.ended();
    // This one fails in its last command.
    db.exec("CREATE TRIGGER no_run BEFORE INSERT ON runs BEGIN SELECT RAISE(ABORT, 'no run'); END");
    await world.post(`/v1/api${run.path}/fork`, { at: "START" });
    expect(count("blob_refs")).toBe(2500 + 2 * 1250);

    await world.call("DELETE", run.path);
    expect([count("blobs"), count("blob_refs")]).toEqual([1250, 1250]);
    await world.call("DELETE", fork.path);
    expect(count("blobs")).toBe(0);
  },
);

Deno.test("a run that takes the id of a fork which was cut short gets none of its stack", async () => {
  await using project = createProject(NESTED);
  await project.ray("flow", "--input", "1", "--workflow-id", "first");
  {
    using db = new DatabaseSync(project.path(".raymond/state/ray.runs.db"));
    db.exec(`INSERT INTO unfinished_forks VALUES ('first', 'second');
      INSERT INTO frames (run_id, agent_id, body_json)
      SELECT 'second', 'main', body_json -> 'pushed' FROM checkpoints
      WHERE body_json -> 'pushed' IS NOT NULL`);
  }
  expect((await project.ray("flow", "--input", "0", "--workflow-id", "second")).stdout).toBe("0\n");
});

Deno.test("a stack that takes several commands to copy is whole in the fork", async () => {
  await using world = await createWorld(NESTED);
  const run = await world.start("flow", { input: "101" });
  await run.ended();
  const fork = await forkOf(world, run, { at: "START" });
  expect((await fork.ended()).result).toBe("101");
});
