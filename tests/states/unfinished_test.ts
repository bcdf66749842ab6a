import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";

const ONCE = { "flow/workflow.yaml": "state_options:\n  START: { effect: at_most_once }" };
const DONE = "echo '<result>done</result>'";
const PAUSES = `echo '<call-workflow return="DONE">../missing</call-workflow>'`;
const limit = (costUsd) => ({ kind: "usage_limit", resetsAtMs: 0, message: "limit", costUsd });

Deno.test("an at_most_once state that stops in mid-work runs again only by force", async () => {
  const died = { kind: "failed", message: "it exited with status 137", permanent: false };
  for (
    const [files, first] of [
      [{ "flow/START.md": "Publish" }, limit(0.5)],
      [{ "flow/START.md": "Publish" }, died],
      [{ "flow/START.sh": `[ -e ran ] || { touch ran; kill -9 $$; }; ${DONE}` }],
    ]
  ) {
    const model = (_, nth) => nth === 1 ? first : "<result>done</result>";
    await using world = await createStepsWorld({ model }, { ...ONCE, ...files });
    const run = await world.start("flow");
    await run.event("agent_paused");
    expect((await world.post(`${run.path}/retry`, {})).status).toBe(409);
    await world.post(`${run.path}/retry`, { force: true });
    await until(async () => (await run.read()).result === "done");
  }
});

Deno.test("an at_most_once prompt that a usage limit kept from beginning waits it out", async () => {
  const model = (_, nth) => nth === 1 ? limit(0) : "<result>done</result>";
  await using world = await createStepsWorld({ model }, { ...ONCE, "flow/START.md": "Publish" });
  const run = await world.start("flow");
  await run.event("workflow_waiting");
  world.clock.advance(600_000);
  expect((await run.ended()).result).toBe("done");
});

Deno.test("a model cannot time its own way past an approval", async () => {
  const ask = (more) => `<ask choices="yes:DONE,no:START"${more}>Ship?</ask>`;
  const model = (_, nth) => ask(nth === 1 ? ' timeout="1ms" timeout_next="DONE"' : "");
  await using world = await createStepsWorld({ model }, {
    "flow/START.md": '---\nallowed_transitions: [{tag: ask, choices: "yes:DONE,no:START"}]\n---\n?',
    "flow/DONE.sh": DONE,
  });
  await (await world.start("flow")).event("agent_ask_started");
  expect(world.turns).toHaveLength(2);
});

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
