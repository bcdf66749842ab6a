import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { checkRuns } from "../../core/maintenance/doctor/stores.ts";
import { workflow } from "../../sdk/mod.ts";
import { startChat } from "../support/loopback.ts";
import { createStepsWorld, task, TTL } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createStudio, cutOff } from "./studio.ts";

const WAIT = { event: "go", key: "k", timeoutMs: 1e9 };

const named = (step, version) =>
  workflow({ id: "flow", version }).step(step, () => step).output(`\${steps.${step}.output}`);
const versionsOf = async ({ ray }) =>
  (await ray.definitions.list()).map(({ version, body }) => `${version}:${body.steps[0].id}`);
const presentOf = async (world, runId) =>
  (await world.get(`/v1/api/runs/${runId}/overview`)).body.run.present;
const warningsOf = (world) =>
  [...checkRuns(world.pool, 0)].filter(({ status }) => status === "warn");
/** Moves the clock on a second at a time, as the daemon looks for missing workers that often. */
const soon = (world, isSo) => until(() => isSo() || void world.clock.advance(1000));

Deno.test("a rollback is stored as the next version and takes the new runs, once", async () => {
  await using studio = await createStudio();
  for (const step of ["a", "b", "a"]) await (await studio.work(named(step))).stop();
  await studio.work(named("a"));
  expect(await versionsOf(studio)).toEqual(["3:a", "2:b", "1:a"]);
  const { run } = await studio.ended(await studio.start(named("a")));
  expect(run).toMatchObject({ definitionVersion: 3, output: "a" });
});

Deno.test("reconnecting, posting an old body and serving a named version roll nothing back", async () => {
  await using studio = await createStudio();
  const outage = Promise.withResolvers();
  studio.intercept = ({ path }, passOn) =>
    path.endsWith("/claim") && studio.sentTo("/claim").length === 1
      ? outage.promise.then(cutOff)
      : passOn();
  await studio.work(named("a"));
  await until(() => studio.sentTo("/claim").length === 1);
  await studio.work(named("b"));
  outage.resolve();
  await until(() => studio.sentTo("/register").length === 3);
  for (const [version, output] of [[1, "a"], [2, "b"]]) {
    const result = await studio.ray.runs.startAndWait({ definitionId: "flow", version });
    expect(result.output).toBe(output);
  }
  await studio.ray.definitions.create(named("a"));
  await studio.work(named("a", 1));
  await studio.work([named("a"), named("b", 2)]);
  expect(await versionsOf(studio)).toEqual(["2:b", "1:a"]);
});

Deno.test("code is offered another version's step only if that run has all that comes before it", async () => {
  await using world = await createStepsWorld();
  const { define, start, claim, lease } = world.steps;
  const parallel = (...ids) => ({ id: "p", kind: "parallel", branches: ids.map((id) => task(id)) });
  const each = (id) => ({ id, kind: "foreach", over: "input", body: task("item") });
  const [a, b, c] = ["a", "b", "c"].map((id) => task(id));
  const cases = [
    ["a step added at the end", [a, b], [a, b, c], "a b"],
    ["a step added at the start", [a, b], [c, a, b], ""],
    ["a step added between", [a, b], [a, c, b], "a"],
    ["a step removed", [a, b, c], [a, c], "a c"],
    ["two steps swapped", [a, b, c], [b, a, c], "b c"],
    ["a task made an agent", [a, b], [{ ...a, kind: "agent" }, b], "a b"],
    ["a task made a foreach", [a, b], [each("a"), b], ""],
    ["a foreach kept", [each("a"), b], [each("a"), c, b], "a[0]"],
    ["a branch added", [parallel("a"), c], [parallel("a", "b"), c], "p/a"],
    ["a branch removed", [parallel("a", "b"), c], [parallel("a"), c], "c"],
  ];
  for (const [index, [change, old, code, wanted]] of cases.entries()) {
    const id = `flow${index}`;
    await define(id, old);
    const run = await start(id, { input: [1] });
    await define(id, code);
    const served = [];
    while ((await run.read()).status === "running") {
      const [offered] = await claim({ max: 1, definitions: [{ id, code_version: 2 }] });
      if (offered) served.push(offered.step_key);
      await (offered ?? await lease({ definitions: [{ id, version: 1 }] })).complete();
    }
    expect([change, served.join(" ")]).toEqual([change, wanted]);
  }
});

Deno.test("runs that new code cannot serve hide no others from it, by any kind of claim", async () => {
  await using world = await createStepsWorld();
  const { begin, define, claim, lease } = world.steps;
  const stuck = await begin([task("a"), task("b")]);
  await (await lease()).complete();
  const fresh = await world.steps.start("flow");
  await define("flow", [task("a"), task("new"), task("b")]);
  const definitions = [{ id: "flow", code_version: 2 }];
  expect(await claim({ definitions, run_id: stuck.id })).toEqual([]);
  expect(await claim({ definitions: [{ id: "flow", code_version: 9 }] })).toEqual([]);
  expect(await claim({ definitions, max: 1 })).toMatchObject([{ run_id: fresh.id }]);
});

Deno.test("after a deploy old runs wait uncounted, people are told once, and old code finishes them", async () => {
  await using webhook = startChat();
  await using studio = await createStudio({ notify: { url: webhook.url } });
  const { world, ray } = studio;
  const old = (version) =>
    workflow({ id: "pay", version }).waitFor("ok", WAIT).step("pay", () => 1);
  const first = await studio.work(old());
  const runs = [await studio.start(old()), await studio.start(old())];
  await first.stop();
  await studio.work(
    workflow({ id: "pay" }).step("quote", () => 5).waitFor("ok", WAIT)
      .step("pay", (_ctx, _input, prior) => prior.quote.output),
  );
  for (const { runId } of runs) await ray.runs.signal(runId, { event: "go" });

  await soon(world, () => webhook.posts.length > 0);
  const cause = "No worker serves the step pay of pay version 1";
  expect(await presentOf(world, runs[1].runId)).toMatchObject({
    activity: "no_worker",
    sentence:
      `${cause}. Start one with that version's code and version: 1, or move its runs to version 2`,
  });
  expect(warningsOf(world)).toMatchObject([{ message: expect.stringContaining(cause) }]);
  expect(world.logged.filter(({ event }) => event === "worker_missing")).toHaveLength(1);

  await studio.restart();
  world.clock.advance(100 * TTL);
  await studio.work(old(1));
  for (const run of runs) {
    const { attempts } = await studio.ended(run);
    expect(attempts.map(({ status }) => status)).toEqual(["succeeded", "succeeded"]);
  }
  await soon(world, () => warningsOf(world).length === 0);
  expect(webhook.posts).toMatchObject([{
    type: "worker.missing",
    text: expect.stringContaining(cause),
    data: { run_id: runs[0].runId, workflow_id: "pay", version: 1, step_key: "pay" },
  }]);
});

Deno.test("a busy worker is not missing, but one that never came or keeps refusing is", async () => {
  await using world = await createStepsWorld();
  const { define, start, lease } = world.steps;
  for (const id of ["busy", "absent", "lacking"]) await define(id, [task("a")]);
  const [, queued, , refused] = [
    await start("busy"),
    await start("busy"),
    await start("absent"),
    await start("lacking"),
  ];
  const held = await lease({ worker_id: "slow", max: 1, definitions: [{ id: "busy" }] });
  for (let round = 0; round < 4; round++) {
    await (await lease({ definitions: [{ id: "lacking" }] })).fail("unservable");
    expect((await presentOf(world, refused.id)).activity).toBe("no_worker");
    for (const _ of [1, 2]) {
      world.clock.advance(TTL / 2);
      await held.heartbeat();
    }
  }
  expect((await presentOf(world, queued.id)).activity).toBe("queued");
  const missing = () => world.logged.filter(({ event }) => event === "worker_missing");
  await until(() => missing().length >= 2);
  expect(missing().map(({ fields }) => fields.workflow_id)).toEqual(["absent", "lacking"]);
});

Deno.test("an upgrade takes the deadline from a step that 0.1.0 left in the queue", () => {
  using db = new DatabaseSync(":memory:");
  const folder = new URL("../../core/store/sqlite/migrations/", import.meta.url);
  const migration = (suffix) => {
    const { name } = [...Deno.readDirSync(folder)].find(({ name }) => name.endsWith(suffix));
    db.exec(Deno.readTextFileSync(new URL(name, folder)));
  };
  migration("001_runs.sql");
  db.exec("PRAGMA foreign_keys = OFF");
  for (const status of ["pending", "started"]) {
    db.exec(`
      INSERT INTO attempts (run_id, step_key, attempt, kind, effect, executor, status, project,
        definition_id, definition_version, run_ordinal, rank, is_held, failures, timeout_ms,
        deadline_ms, span_id, created_ms, first_seq, takes_run_input)
      VALUES ('run', '${status}', 0, 'task', 'at_least_once', 'worker', '${status}', 'default',
        'flow', 1, 1, 0, 0, 0, 5, 5, 'span', 0, 0, 1);
      INSERT INTO timers (run_id, step_key, kind, due_ms) VALUES ('run', '${status}', 'step_timeout', 5)`);
  }
  migration("_deploys.sql");
  const stepsIn = (rows) => db.prepare(`SELECT step_key FROM ${rows}`).all().map((r) => r.step_key);
  expect([stepsIn("timers"), stepsIn("attempts WHERE deadline_ms")])
    .toEqual([["started"], ["started"]]);
});
