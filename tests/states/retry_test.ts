import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";

const DONE = "echo '<result>done</result>'";
const PAUSES = `echo '<call-workflow return="DONE">../missing</call-workflow>'`;

Deno.test("a retry for one agent leaves another's back-off alone", async () => {
  await using world = await createStepsWorld({}, {
    "flow/START.sh": "echo '<fork>FLAKY</fork><fork>STUCK</fork><join>DONE</join>'",
    "flow/FLAKY.sh": "exit 1",
    "flow/STUCK.sh": PAUSES,
    "flow/DONE.sh": DONE,
    "flow/workflow.yaml": "state_options:\n  FLAKY: {retry: {max_attempts: 2, initial_ms: 60000}}",
  });
  const run = await world.start("flow");
  const read = async () => (await world.steps.get(run.path)).body;
  await run.event("agent_paused");
  await until(async () => (await read()).timers.length > 0);
  expect((await world.post(`${run.path}/retry`, {})).status).toBe(200);
  const { attempts } = await read();
  expect(attempts.filter(({ step_key }) => /flaky/i.test(step_key))).toHaveLength(1);
});

Deno.test("a retry for a child's paused agent raises the root's ceilings", async () => {
  await using world = await createStepsWorld({}, {
    "flow/START.sh": `echo '<fork next="NAP">STUCK</fork>'`,
    "flow/NAP.sh": `echo '<sleep for="9d">DONE</sleep>'`,
    "flow/STUCK.sh": PAUSES,
    "flow/DONE.sh": DONE,
  });
  const steps = [{ id: "child", kind: "subworkflow", definition: "flow" }];
  await world.steps.define("root", { steps, limits: { max_cost_usd: 1 } });
  const run = await world.steps.start("root");
  const retry = () => world.steps.post(`${run.path}/retry`, { max_cost_usd: 50 });
  expect(await until(async () => (await retry()).body.max_cost_usd)).toBe(50);
});
