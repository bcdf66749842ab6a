import { expect } from "expect";
import { createStepsWorld, task } from "../support/steps.ts";

Deno.test("/metrics counts runs, queues, asks, times and cost", async () => {
  await using world = await createStepsWorld({}, {
    "asks/START.sh": `echo '<ask next="START">?</ask>'`,
  });
  await (await world.start("asks")).nextAsk();
  await world.steps.begin([task("a"), task("b")]);
  await world.steps.post('/definitions?project=a"b', { id: "flow", body: { steps: [] } });
  const lease = await world.steps.lease();
  world.clock.advance(2000);
  await lease.complete(1, { usage: { model: "gpt-4o", output_tokens: 1000 } });
  world.clock.advance(3000);

  const lines = (await world.get("/metrics")).body.trim().split("\n");
  expect(lines).toEqual(expect.arrayContaining([
    'ray_runs{project="default",status="running"} 2',
    'ray_runs{project="a\\"b",status="running"} 0',
    'ray_queue_depth{project="default",executor="worker"} 1',
    'ray_queue_age_seconds{project="default",executor="worker"} 3',
    'ray_open_asks{project="default"} 1',
    'ray_cost_usd_total{project="default"} 0.01',
    'ray_step_duration_seconds_bucket{le="1"} 1',
    "ray_step_duration_seconds_sum 2",
    expect.stringMatching(/^ray_commit_duration_seconds_count [1-9]/),
  ]));
  expect(lines.filter((line) => !/^(# (HELP|TYPE) .*|\w+(\{.*\})? [\d.e-]+)$/.test(line))).toEqual(
    [],
  );
});
