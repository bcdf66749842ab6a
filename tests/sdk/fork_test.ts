import { expect } from "expect";
import { Rayline } from "../../sdk/mod.ts";
import { createStepsWorld, task } from "../support/steps.ts";

Deno.test("runs.fork gives the new run, whose step gets the input untouched", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a")], "old");
  await run.cancel();
  const ray = new Rayline({ endpoint: world.url });

  expect(await ray.runs.fork(run.id, { at: "a", input: { keptKey: 1 }, maxSteps: 3 }))
    .toMatchObject({ forkedFrom: { runId: run.id, stepKey: "a" }, maxSteps: 3, notes: [] });
  expect((await world.steps.lease()).input).toEqual({ keptKey: 1 });
});
