import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { MiB } from "../../core/base/limits.ts";
import { RetryableError, workflow } from "../../sdk/mod.ts";
import { createStudio } from "../sdk/studio.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { countWork } from "../support/work.ts";

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const TEXT = "t".repeat(2000);

const FLOWS = {
  "a foreach over a step's list": (size) =>
    workflow({ id: "flow" }).step("list", () => times(size, () => TEXT)).foreach(
      "each",
      { over: "steps.list.output" },
      (body) =>
        body.step("a", (_ctx, _item, prior) => prior.list.output.length, { input: "${item}" }),
    ),
  "a foreach whose items are all tried twice": (size) =>
    workflow({ id: "flow" }).step("list", () => times(size, () => TEXT)).foreach(
      "each",
      { over: "steps.list.output" },
      (body) =>
        body.step("a", (ctx, item) => {
          if (ctx.attempt === 0) throw new RetryableError("not yet");
          expect(item).toBe(TEXT);
        }, { input: "${item}", retry: { maxAttempts: 2, initialMs: 0 } }),
    ),
  "a loop": (size) =>
    workflow({ id: "flow" }).loop(
      "again",
      { maxIterations: size },
      (body) => body.step("a", () => TEXT),
    ),
  "a parallel": (size) =>
    workflow({ id: "flow" }).parallel(
      "all",
      (branches) =>
        times(size, String).reduce((all, at) => all.step(`b${at}`, () => TEXT), branches),
    ),
  "a row of steps": (size) =>
    times(size, String).reduce(
      (flow, at) => flow.step(`a${at}`, () => TEXT),
      workflow({ id: "flow" }),
    ),
};

async function workOf(flow) {
  await using studio = await createStudio();
  let charsSent = 0;
  studio.intercept = async ({ path }, passOn) => {
    const reply = await passOn();
    if (path.endsWith("/claim")) charsSent += reply.text.length;
    return reply;
  };
  await studio.work(flow);
  const work = countWork(studio.world.daemon.runtime.engine.store);
  await studio.ray.runs.startAndWait({ definitionId: "flow" });
  return { ...work, charsSent };
}

for (const [name, flowOf] of Object.entries(FLOWS)) {
  Deno.test(`${name}: five times the size sends, writes and reads about five times as much`, async () => {
    const [small, large] = [await workOf(flowOf(20)), await workOf(flowOf(100))];
    for (const measure of Object.keys(small)) {
      expect([measure, large[measure] / small[measure] < 10]).toEqual([measure, true]);
    }
  });
}

/** The statements of ten runs of one step, beside claims that wait and backlogs that nobody takes. */
async function statementsBeside({ idleId, idle = 0, backlogs = 0 }) {
  await using world = await createStepsWorld();
  const { steps, daemon: { runtime: { engine } } } = world;
  for (const id of ["flow", ...times(backlogs, (at) => `${at % 2 ? "a" : "z"}${at}`)]) {
    await steps.define(id, [task("a")]);
    if (id !== "flow") await steps.start(id);
  }
  let waiting = 0;
  const add = engine.waitingClaims.add.bind(engine.waitingClaims);
  engine.waitingClaims.add = (...given) => (waiting++, add(...given));
  const serve = async (id) => {
    const [lease] = await steps.claim({ max: 1, wait_ms: 60_000, definitions: [{ id }] });
    await lease?.complete();
  };
  const claims = [...times(10, () => "flow"), ...times(idle, () => idleId)].map(serve);
  await until(() => waiting === claims.length);
  const work = countWork(engine.store);
  for (let count = 0; count < 10; count++) {
    expect((await steps.start("flow", { wait_ms: 20_000 })).first.status).toBe("succeeded");
  }
  const { statements } = work;
  world.clock.advance(60_000);
  await Promise.all(claims);
  return statements;
}

Deno.test("idle workers and other workflows' backlogs add nothing to a run's statements", async () => {
  const most = 1.25 * await statementsBeside({});
  expect(await statementsBeside({ idleId: "flow", idle: 50 })).toBeLessThan(most);
  expect(await statementsBeside({ idleId: "other", idle: 50, backlogs: 30 })).toBeLessThan(most);
});

Deno.test("one commit wakes as many waiting claims as it has steps for", async () => {
  await using world = await createStepsWorld();
  const { steps, daemon: { runtime: { engine } } } = world;
  await steps.define("flow", [{
    id: "p",
    kind: "parallel",
    branches: [task("a"), task("b"), task("c")],
  }]);
  let waiting = 0;
  const add = engine.waitingClaims.add.bind(engine.waitingClaims);
  engine.waitingClaims.add = (...given) => (waiting++, add(...given));
  const claims = [
    [{ id: "flow", version: 9 }],
    [{ id: "flow" }],
    [{ id: "a" }, { id: "flow" }],
    undefined,
  ]
    .map((definitions) => steps.claim({ max: 1, wait_ms: 60_000, definitions }));
  await until(() => waiting === 4);
  await steps.start("flow");
  const leases = (await Promise.all(claims.slice(1))).flat();
  expect(leases.map(({ step_key }) => step_key).sort()).toEqual(["p/a", "p/b", "p/c"]);
  world.clock.advance(24_000);
  expect(await claims[0]).toEqual([]);
});

sqliteTest("results that no lease could carry fail their run, and other runs go on", async () => {
  await using world = await createStepsWorld();
  const { steps, daemon: { runtime: { engine } } } = world;
  const each = { id: "each", kind: "foreach", over: "input", body: task("item") };
  const error = "the run's results come to more than 256 MiB together";
  /** As if the run's first step had given all but 100 bytes of the limit. */
  async function nearlyFull(nodes, spareBytes = 100) {
    const run = await steps.begin([task("first"), ...nodes], [1, 2]);
    await (await steps.lease()).complete();
    using db = new DatabaseSync(engine.store.location, { timeout: 5000 });
    db.prepare("UPDATE results SET total_bytes = ? WHERE run_id = ?").run(
      256 * MiB - spareBytes,
      run.id,
    );
    return run;
  }

  for (const node of [task("a"), each]) {
    const run = await nearlyFull([node, task("last")]);
    for (const lease of await steps.claim()) await lease.complete("t".repeat(90));
    expect((await run.read()).error).toContain(`step "${node.id}": ${error}`);
    await steps.post(`${run.path}/retry`);
    expect(await steps.claim()).toEqual([]);
    expect((await run.read()).error).toContain(error);
  }

  // An earlier release let a run pass the limit.
  const over = await nearlyFull([task("a")], -1);
  const other = await steps.begin([task("a")]);
  expect(await steps.claim()).toMatchObject([{ run_id: other.id }]);
  expect((await over.read()).error).toContain(error);
});

Deno.test("a result that is written again counts once towards that limit", async () => {
  await using world = await createStepsWorld();
  const { steps, daemon: { runtime: { engine: { store } } } } = world;
  const run = await steps.begin([
    task("a"),
    task("b", { retry: { max_attempts: 2, initial_ms: 0 } }),
  ]);
  await (await steps.lease()).complete("é");
  await (await steps.lease()).fail();
  await (await steps.lease()).complete(TEXT);
  const stored = store.results.ofRun.all({ runId: run.id }).map(({ value }) =>
    JSON.stringify(value)
  );
  expect(store.results.newest.get({ runId: run.id }).totalBytes).toBe(stored.join("").length + 1);
});
