import { expect } from "expect";
import { DatabaseSync } from "node:sqlite";
import { openStore } from "../../core/store/store.ts";
import { createFolder } from "../support/folder.ts";
import { inRepository } from "../support/ray.ts";
import { stepsClient, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const LOOP = { "flow/START.md": "work" };
const costlyLap = () => ({ kind: "answered", text: "<goto>START</goto>", costUsd: 7 });

Deno.test("a run with no budget from anywhere pauses at $20", async () => {
  await using world = await createWorld(LOOP, { model: costlyLap });
  const run = await world.start("flow");
  await run.ended();

  expect((await world.get(`/v1/api${run.path}`)).body.run)
    .toMatchObject({ cost_usd: 21, max_cost_usd: 20, error: expect.stringContaining("budget") });
});

Deno.test("a budget of 0 in the config is unlimited", async () => {
  const model = (_turn, count) => count <= 4 ? costlyLap() : "<result>done</result>";
  await using world = await createWorld(LOOP, { model, config: { budget: 0 } });

  expect(await (await world.start("flow")).ended())
    .toMatchObject({ result: "done", cost_usd: 28.01 });
});

Deno.test("a cost shows while its turn runs, and a lower total corrects all but the counter", async () => {
  const finish = Promise.withResolvers();
  const claude = {
    async runTurn(slot, _turn, observe) {
      slot.release();
      await observe({ kind: "spending", costUsd: 3, isCostEstimated: true });
      await finish.promise;
      return { kind: "answered", text: "<result>done</result>", costUsd: 2 };
    },
  };
  await using world = await createWorld(LOOP, { backends: { claude } });
  const run = await world.start("flow");
  const attempt = async () => (await world.get(`/v1/api${run.path}/attempts`)).body.attempts[0];
  await until(async () => (await run.read()).cost_usd === 3);
  const running = await attempt();
  finish.resolve();

  expect(running).toMatchObject({ cost_usd: 3, cost_is_estimated: true });
  expect((await run.ended()).cost_usd).toBe(2);
  expect(await attempt()).not.toHaveProperty("cost_is_estimated");
  expect((await world.get("/metrics")).body).toMatch(/^ray_cost_usd_total\S* 3$/m);
});

Deno.test("a worker's model that has no price is charged as a relative, and the run goes on", async () => {
  await using world = await createWorld();
  const steps = stepsClient(world);
  const run = await steps.begin({ steps: [task("a"), task("b")], limits: { max_cost_usd: 9 } });
  const usage = { model: "claude-sonnet-9", input_tokens: 1_000_000 };
  await (await steps.lease()).complete(1, { usage });

  expect((await run.detail()).attempts[0])
    .toMatchObject({ cost_usd: 2, cost_is_estimated: true, priced_as: "claude-sonnet-5-5" });
  expect(await steps.claim()).toHaveLength(1);
});

Deno.test("an upgrade charges what a killed turn of pi had spent, and lists the runs to import", () => {
  using folder = createFolder();
  const file = folder.path("runs.db");
  Deno.copyFileSync(inRepository("tests/fixtures/runs-1-traces-1/backup/ray.runs.db"), file);
  const old = new DatabaseSync(file);
  const before = old.prepare(
    "SELECT id, cost_usd FROM runs WHERE form = 'state' AND status = 'running'",
  ).get();
  old.prepare(
    `UPDATE agents SET body_json = json_set(body_json, '$.progress.conversation.unchargedUsd', 1.5)
     WHERE run_id = ? AND id = 'main'`,
  ).run(before.id);
  old.close();

  using store = openStore(file);
  const costUsd = expect.closeTo(before.cost_usd + 1.5, 8);
  const attempts = store.attempts.pageOfRun.all({ runId: before.id, afterId: 0, limit: 100 });
  expect(store.runs.byId.one(before).costUsd).toEqual(costUsd);
  expect(attempts.reduce((sum, { costUsd = 0 }) => sum + costUsd, 0)).toEqual(costUsd);
  expect(store.conversations.nextImport.get({ afterRunId: "" })).toEqual({ runId: before.id });
});
