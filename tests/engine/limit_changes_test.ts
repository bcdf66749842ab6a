// A change of the limits that takes several commands, with requests between them.

import { expect } from "expect";
import { slicesOfChange } from "../../core/engine/limits/changes.ts";
import { reassignPlaces } from "../../core/engine/limits/places.ts";
import { getRun, renewRun } from "../../core/engine/runs.ts";
import { withLimits } from "../support/shared_limits.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { countWork } from "../support/work.ts";
import { createWorld } from "../support/world.ts";

const workflows = ["*"];
const RUNS = 210;
const range = (from, end) => Array.from({ length: end - from }, (_, index) => from + index);

/** Each run's input is its number. */
async function createCrowd(tables) {
  const world = await createStepsWorld(withLimits(tables));
  await world.steps.define("flow", [task("a")]);
  for (let first = 0; first < RUNS; first += 70) {
    const runs = range(first, first + 70).map((input) => ({ definition_id: "flow", input }));
    await world.steps.post("/runs/batch", { runs });
  }
  return Object.assign(world, {
    /** What a start-up does, but each slice waits for the test. */
    change(tables) {
      const { engine } = world.daemon.runtime;
      engine.config.limits = withLimits(tables).engineConfig.limits;
      return slicesOfChange(engine, new AbortController().signal);
    },
    claimed: async () => (await world.steps.claim({ max: 100 })).map(({ input }) => input),
    /** The runs in the order of their turns, if one step runs at a time. */
    queue: () =>
      world.daemon.store.limitQueues.oldestWaiters.all({ limit: 1000 }).map(({ runId }) =>
        world.daemon.store.runValues.byName.one({ runId, name: "input" }).value
      ),
  });
}

Deno.test("a changed number costs nothing for those who wait, and takes back unused places", async () => {
  await using world = await createCrowd({ model: { steps: 4, workflows } });
  const begun = await world.steps.lease();
  const work = countWork(world.daemon.store);
  await Array.fromAsync(world.change({ model: { steps: 2, workflows } }));
  expect(work.statements).toBeLessThan(150);
  expect(await world.claimed()).toEqual([1]);
  await begun.complete(1);
  expect(await world.claimed()).toEqual([2]);
  await world.restart(withLimits({ model: { steps: 5, workflows } }));
  expect(await world.claimed()).toEqual([3, 4, 5]);
});

Deno.test("while a new limit is applied nobody passes it, and nobody gets ahead", async () => {
  await using world = await createCrowd({ old: { steps: 150, usd: "1/day", workflows } });
  const begun = await world.steps.claim({ max: 2 });
  const slices = world.change({ model: { steps: 2, workflows } });
  expect((await slices.next()).done).toBe(false);

  await world.steps.start("flow", { input: RUNS });
  await begun[0].complete(1);
  expect(await world.claimed()).toEqual([]);
  expect((await world.steps.get("/runs?limit=200")).status).toBe(200);
  await Array.fromAsync(slices);
  expect(await world.claimed()).toEqual([2]);
  expect(world.queue()).toEqual(range(3, RUNS + 1));
});

Deno.test("a live run that is resumed during a change does not queue as a new one", async () => {
  await using world = await createCrowd({ model: { steps: 1, workflows } });
  const { store, runtime: { engine } } = world.daemon;
  const runId = store.limitQueues.runningRuns.all().at(-1).id;
  const slices = world.change({ live: { runs: 1, workflows } });
  await slices.next();
  await engine.command((tx) => renewRun(tx, getRun(store, runId), {}));
  await Array.fromAsync(slices);
  expect(world.queue()).toEqual([]);
});

Deno.test("a run that is cleaning up takes its place in a new limit", async () => {
  await using world = await createWorld({
    "flow/workflow.yaml": "finally: UNDO",
    "flow/START.sh": "echo '<result></result>'",
    "flow/UNDO.sh": "touch undoing; sleep 600",
  });
  await world.start("flow");
  await until(() => world.folder.has("undoing"));
  await world.restart(withLimits({ live: { runs: 1, workflows } }));

  const second = await world.start("flow");
  expect(world.daemon.store.limitQueues.waiter.get({ runId: second.id })).toBeDefined();
});

Deno.test("runs that one limit lets go keep their order in the next", async () => {
  await using world = await createCrowd({ repo: { runs: 1, workflows } });
  const slices = world.change({ model: { steps: 1, workflows } });
  await slices.next();
  await world.steps.start("flow", { input: RUNS });
  await Array.fromAsync(slices);
  expect(await world.claimed()).toEqual([0]);
  expect(world.queue()).toEqual(range(1, RUNS + 1));
});

Deno.test("a change that was cut short is made good by the next start, with any config", async () => {
  const tables = { model: { steps: 1, workflows } };
  await using world = await createCrowd(tables);
  await world.change({ other: { steps: 9, workflows } }).next();
  await world.restart(withLimits(tables));
  expect((await world.steps.lease()).input).toBe(0);
  expect([await world.claimed(), world.queue()]).toEqual([[], range(1, RUNS)]);

  await world.restart(withLimits({}));
  const freed = [];
  await until(async () => freed.push(...await world.claimed()) === RUNS - 1);
  expect(freed).toEqual(range(1, RUNS));
});

Deno.test("a turn keeps its place if a change comes between a permission's answer and its use", async () => {
  const [allowed, done] = [Promise.withResolvers(), Promise.withResolvers()];
  async function model(turn) {
    allowed.resolve(await turn.askPermission({ tool: "Bash", input: {} }));
    return await done.promise;
  }
  await using world = await createStepsWorld(
    { model, ...withLimits({ model: { steps: 1, workflows } }) },
    { "flow/START.md": "---\npermissions: ask\n---\nWork" },
  );
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  const { beforeCommit } = world.daemon.runtime.engine;
  const slice = (tx) => reassignPlaces(tx, getRun(tx.store, run.id));
  beforeCommit.add(slice);
  await ask.answer("allow");
  beforeCommit.delete(slice);
  await allowed.promise;
  const [{ uses }] = (await world.steps.get("/limits")).body;
  done.resolve("<result></result>");
  expect(uses).toMatchObject([{ used: 1 }]);
});

Deno.test("a changed budget does not cost a step its turn in another limit", async () => {
  const tables = (usd) => ({ team: { usd, workflows: ["paid"] }, model: { steps: 2, workflows } });
  await using world = await createStepsWorld(withLimits(tables("1/day")));
  const { steps } = world;
  for (const id of ["paid", "free"]) await steps.define(id, [task("a")]);
  for (const [input, id] of ["paid", "paid", "free"].entries()) await steps.start(id, { input });
  await world.restart(withLimits(tables("2/day")));
  expect((await steps.claim({ max: 3 })).map(({ input }) => input)).toEqual([0, 1]);
});
