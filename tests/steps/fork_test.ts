import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { sqliteTest } from "../support/postgres.ts";
import { createStepsWorld, task } from "../support/steps.ts";

async function forkOf({ steps }, run, fields) {
  const { status, body } = await steps.post(`${run.path}/fork`, fields);
  expect(status).toBe(200);
  return steps.run(body);
}

Deno.test("a fork inside a loop has the iterations and the state that came before, and no later", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const loop = { id: "poll", kind: "loop", max_iterations: 3, body: task("check") };
  const run = await steps.begin([task("a"), loop, task("z")]);
  for (const name of ["a", "0", "1", "2", "z"]) {
    await (await steps.lease()).complete(name, { state: { last: name, [name]: true } });
  }

  const fork = await forkOf(world, run, { at: "poll[1]/check" });
  const lease = await steps.lease();
  expect(lease.step_key).toBe("poll[1]/check");
  expect(lease.state).toEqual({ last: "0", a: true, 0: true });
  expect(lease.prior).toEqual({
    a: { status: "succeeded", output: "a" },
    poll: { status: "succeeded", outputs: ["0"] },
  });

  await lease.complete("new", { state: { last: "new" } });
  await fork.cancel();
  await forkOf(world, fork, { at: "check" });
  expect(await steps.lease()).toMatchObject({
    step_key: "poll[2]/check",
    state: { last: "new", a: true },
    prior: { poll: { outputs: ["0", "new"] } },
  });
});

Deno.test("a fork says that a whole fan-out runs again, and which new steps it passes over", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const both = { id: "both", kind: "parallel", branches: [task("x"), task("y")] };
  const run = await steps.begin([both]);
  for (const lease of await steps.claim()) await lease.complete("done");
  await steps.define("flow", [task("added"), both]);

  expect((await steps.post(`${run.path}/fork`, { at: "y", input: 1 })).status).toBe(400);
  const { first } = await forkOf(world, run, { at: "y" });

  expect(first.notes).toEqual([
    expect.stringContaining('rest of "both"'),
    expect.stringContaining("passes over them: added"),
  ]);
  expect((await steps.claim()).map(({ step_key, prior }) => [step_key, prior]))
    .toEqual([["both/x", {}], ["both/y", {}]]);
});

sqliteTest(
  "a fork copies a long loop's results, and leaves out that of a node which now lies ahead",
  async () => {
    await using world = await createStepsWorld();
    const { steps } = world;
    const loop = { id: "poll", kind: "loop", max_iterations: 1, body: task("check") };
    const run = await steps.begin([task("a"), task("moved"), loop, task("z")]);
    for (const output of ["a", "moved", 0]) await (await steps.lease()).complete(output);
    await run.cancel();
    using db = new DatabaseSync(world.pool.storeFile, { timeout: 5000 });
    db.exec(
      `WITH RECURSIVE ids (id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM ids WHERE id < 2499)
    INSERT INTO results (run_id, node_id, value_json, revision)
    SELECT '${run.id}', 'poll[' || id || ']', json_object('output', id), id + 10 FROM ids`,
    );
    await steps.define("flow", [task("a"), loop, task("z"), task("moved")]);

    const fork = await forkOf(world, run, { at: "z" });
    const lease = await steps.lease();
    expect(lease.prior).toEqual({
      a: { status: "succeeded", output: "a" },
      poll: { status: "succeeded", outputs: [...Array(2500).keys()] },
    });
    await lease.complete("z");
    const { counted, actual } = db.prepare(
      `SELECT max(total_bytes) AS counted, sum(octet_length(value_json)) AS actual
     FROM results WHERE run_id = ?`,
    ).get(fork.id);
    expect(counted).toBe(actual);
  },
);

Deno.test("a fork that is copied in slices is whole or absent, and its remains go with the original", async () => {
  await using world = await createStepsWorld();
  const { steps, daemon: { store } } = world;
  const large = "x".repeat(1_100_000);
  const run = await steps.begin([task("a"), task("b"), task("c"), task("z")]);
  for (const output of [large, large, "c", "z"]) await (await steps.lease()).complete(output);

  const { count } = store.results.copy;
  let copies = 0;
  store.results.copy.count = (range) => ++copies === 3 ? 0 : count(range);
  expect((await steps.post(`${run.path}/fork`, { at: "z" })).status).toBe(409);
  expect((await steps.get("/runs")).body.runs).toHaveLength(1);
  const [{ forkId }] = store.checkpoints.unfinishedForks.all({ runId: run.id });
  expect(store.results.ofRun.all({ runId: forkId })).toHaveLength(2);

  const fork = await forkOf(world, run, { at: "z" });
  await world.call("DELETE", `/v1/api${run.path}`);
  expect(store.results.ofRun.all({ runId: forkId })).toEqual([]);
  const { prior } = await steps.lease({ run_id: fork.id });
  expect(Object.values(prior).map(({ output }) => output.length)).toEqual([1.1e6, 1.1e6, 1]);
});
