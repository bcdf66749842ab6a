import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";

const END = "<result>done</result>";
const FLOWS = {
  "many/START.sh": `echo '${"<fork>WORK</fork>".repeat(4)}<goto>WORK</goto>'`,
  "many/WORK.md": "many",
  "one/START.md": "one",
  "script/START.sh": `echo '${END}'`,
};

Deno.test("turns in flight are capped and shared among runs, and scripts do not wait for them", async () => {
  const releases = [];
  await using world = await createStepsWorld({
    engineConfig: { maxPrompts: 2 },
    model: () => new Promise((resolve) => releases.push(resolve)),
  }, FLOWS);
  const many = await world.start("many");
  await until(() => releases.length === 2);
  const one = await world.start("one");
  expect((await (await world.start("script")).ended()).status).toBe("completed");
  expect([
    releases.length,
    (await world.steps.get(`${one.path}/overview`)).body.run.present.activity,
  ]).toEqual([2, "queued"]);
  for (let index = 0; index < 6; index++) (await until(() => releases[index]))(END);
  await Promise.all([many.ended(), one.ended()]);
  expect(world.turns.map(({ prompt }) => prompt).indexOf("one")).toBe(2);
});

Deno.test("once a turn has met a usage limit, the others wait for its reset without trying", async () => {
  await using world = await createStepsWorld({
    model: (_, count) =>
      count > 1
        ? END
        : { kind: "usage_limit", message: "limit", resetsAtMs: world.clock.nowMs() + 3_600_000 },
  }, FLOWS);
  const first = await world.start("one");
  const { ResetTime } = await first.event("workflow_waiting");
  await world.restart();
  const second = await world.start("one");
  expect([(await second.event("workflow_waiting")).ResetTime, world.turns.length]).toEqual([
    ResetTime,
    1,
  ]);
  world.clock.advance(3_900_000);
  expect([(await first.ended()).status, (await second.ended()).status, world.turns.length]).toEqual(
    ["completed", "completed", 3],
  );
});
