import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { openStore } from "../../core/store/store.ts";
import { readSpend } from "../../core/views/spend.ts";
import { createFolder } from "../support/folder.ts";
import { inRepository } from "../support/ray.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";

const HOUR_MS = 3_600_000;
const pairsOf = ({ rows }) => rows.map(({ name, cost_usd }) => [name, cost_usd]);
const reader = (world) => async (query) => pairsOf((await world.steps.get(`/spend?${query}`)).body);

Deno.test("spend is split by the reader's days, and a range takes in just its own", async () => {
  await using world = await createStepsWorld();
  const { steps, clock } = world;
  for (const id of ["review_a", "triage"]) await steps.define(id, [task("a")]);
  // New York's clocks go forward on 14 March, and Kathmandu's days begin at 18:15 UTC.
  const charges = [
    ["2027-03-13T18:14:59Z", "triage", 1],
    ["2027-03-13T18:15:00Z", "review_a", 2],
    ["2027-03-14T04:59:00Z", "triage", 4],
    ["2027-03-15T03:59:00Z", "triage", 8],
    ["2027-03-15T04:00:00Z", "review_a", 16],
  ];
  for (const [at, id, usd] of charges) {
    clock.advance(Date.parse(at) - clock.nowMs());
    await steps.start(id);
    await (await steps.lease()).complete(1, {
      usage: { model: "gpt-4o", output_tokens: usd * 1e5 },
    });
  }
  const spend = reader(world);
  const inNewYork = (query) => spend(`timezone=America/New_York&${query}`);
  const march = (...days) => days.map(([day, usd]) => [`2027-03-${day}`, usd]);

  expect(await spend("by=day")).toEqual(march([13, 3], [14, 4], [15, 24]));
  expect(await spend("by=day&timezone=Asia/Kathmandu")).toEqual(march([13, 1], [14, 6], [15, 24]));
  expect(await inNewYork("by=day")).toEqual(march([13, 7], [14, 8], [15, 16]));
  expect(await inNewYork("by=day&since=2d")).toEqual(march([14, 8], [15, 16]));
  expect(await inNewYork("by=day&workflows=rev*,x")).toEqual(march([13, 2], [15, 16]));
  for (const zone of ["UTC", "Asia/Kathmandu", "America/New_York", "Pacific/Auckland"]) {
    for (const range of ["", "&since=2027-03-13T18:15:00Z&until=2027-03-15T04:00:00Z"]) {
      const query = `by=day&timezone=${zone}${range}`;
      expect(await spend(`${query}&workflows=rev*,triage`)).toEqual(await spend(query));
    }
  }
  expect(await inNewYork("since=2027-03-14&until=2027-03-14")).toEqual([["triage", 8]]);
  expect(await spend("since=2027-03-13T18:15:00Z&until=2027-03-15T04:00:00Z"))
    .toEqual([["triage", 12], ["review_a", 2]]);
  expect(await spend("by=model&since=1h")).toEqual([["gpt-4o", 24]]);

  const bad = ["by=team", "since=soon", "since=2027-02-30", "timezone=Mars", "until=9d&since=1d"];
  for (const query of [...bad, "workflows=a&by=model"]) {
    expect(await steps.get(`/spend?${query}`))
      .toMatchObject({ status: 400, body: { field: query.split("=")[0] } });
  }
});

Deno.test("a replaced or late charge counts once, on the day that its step began", async () => {
  const finish = Promise.withResolvers();
  const usageOf = (model) => (
    { model, inputTokens: 1, outputTokens: 1, cacheReadTokens: 0, cacheWriteTokens: 0 }
  );
  const claude = {
    async runTurn(slot, _turn, observe) {
      slot.release();
      await observe({ kind: "spending", costUsd: 3, usage: usageOf("guessed") });
      await finish.promise;
      return { kind: "answered", text: "<result>ok</result>", costUsd: 2, usage: usageOf("real") };
    },
  };
  await using world = await createStepsWorld({ backends: { claude } }, { "talk/START.md": "work" });
  const spend = reader(world);
  const talk = await world.start("talk");
  await until(async () => (await talk.read()).cost_usd === 3);
  expect(await spend("by=model")).toEqual([["guessed", 3]]);
  const cancelled = await world.steps.begin([task("a")]);
  const lease = await world.steps.lease();
  await cancelled.cancel();

  world.clock.advance(24 * HOUR_MS);
  finish.resolve();
  await talk.ended();
  const late = () => lease.complete(1, { usage: { model: "gpt-4o", output_tokens: 5e4 } });
  expect([(await late()).status, (await late()).status]).toEqual([409, 409]);
  expect(await spend("by=model")).toEqual([["real", 2], ["gpt-4o", 0.5]]);
  expect(await spend("by=day")).toEqual([["2027-01-04", 2.5]]);
});

Deno.test("an upgrade keeps what 0.1.0 had spent, that of deleted runs too", async () => {
  using folder = createFolder();
  const file = folder.path("runs.db");
  Deno.copyFileSync(inRepository("tests/fixtures/runs-1-traces-1/backup/ray.runs.db"), file);
  const old = new DatabaseSync(file);
  const kept = old.prepare(
    `SELECT definition_id, round(sum(cost_usd), 10) AS usd FROM runs
     WHERE parent_id IS NULL AND project = 'default' GROUP BY 1 HAVING usd > 0 ORDER BY usd DESC`,
  ).all().map(Object.values);
  old.exec("UPDATE marks SET value = value + 5000000000 WHERE name = 'spent/default'");
  old.close();

  using store = openStore(file);
  const core = { store, clock: { nowMs: Date.now } };
  const spend = (by, since) => readSpend(core, { project: "default", by, since, timezone: "UTC" });
  const all = await spend("workflow");
  expect(kept).not.toEqual([]);
  expect(pairsOf(all)).toEqual([[undefined, 5], ...kept]);
  expect(pairsOf(await spend("workflow", "2000-01-01"))).toEqual(kept);
  expect(pairsOf(await spend("day"))[0]).toEqual([undefined, 5]);
  for (const by of ["day", "model", "person"]) {
    expect((await spend(by)).total_usd).toBe(all.total_usd);
  }
  expect(store.spend.peak.one({ project: "default" }).usd).toBeCloseTo(all.total_usd, 8);
});
