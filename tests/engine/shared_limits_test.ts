// What tests/promises/shared_limits_test.ts leaves out: turns, several limits at once, and cost.

import { loadConfig } from "../../cli/project/config.ts";
import { createFolder } from "../support/folder.ts";
import { expect } from "expect";
import { DAY_MS } from "../../core/base/limits.ts";
import { coversWorkflow, SharedLimits } from "../../core/base/shared_limits.ts";
import { Rayline } from "../../sdk/mod.ts";
import { startChat } from "../support/loopback.ts";
import { withLimits } from "../support/shared_limits.ts";
import { createStepsWorld, task, TTL } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { countWork } from "../support/work.ts";

const workflows = ["*"];
const each = (body) => [{
  id: "each",
  kind: "foreach",
  over: "input.items",
  max_items: 10_000,
  concurrency: 1000,
  body,
}];
const saying = async ({ steps }, { id }) =>
  (await steps.get(`/runs/${id}/overview`)).body.run.present.sentence;
const usage = (costUsd) => ({ usage: { model: "gpt-4o", output_tokens: costUsd * 100_000 } });

Deno.test("a long queue delays another customer by one turn, and makes a step no dearer", async () => {
  const model = { steps: 1, fair_by: "${input.customer}", workflows };
  await using world = await createStepsWorld(
    withLimits({ model, api: { rate: "99/s", workflows } }),
  );
  const { steps } = world;
  await steps.define("flow", each(task("item", { input: "${input.customer}" })));
  const start = (customer, count) =>
    steps.start("flow", { input: { customer, items: Array(count).fill(0) } });
  const work = countWork(world.daemon.store);
  async function step() {
    const before = work.statements;
    const [lease, ...others] = await steps.claim();
    expect(others).toEqual([]);
    await lease.complete();
    return { customer: lease.input, statements: work.statements - before };
  }

  await start("big", 10);
  await step();
  const few = await step();
  for (let count = 0; count < 5; count++) await start("big", 400);
  // Tracing reads the journal in the background, which the least of several leaves out.
  const many = [await step(), await step(), await step()].map(({ statements }) => statements);
  expect(Math.min(...many)).toBeLessThanOrEqual(few.statements);

  expect(await saying(world, await start("small", 2))).toBe("Queued for model, 1 ahead");
  const order = [];
  while (order.length < 6) order.push((await step()).customer);
  expect(order).toEqual(["big", "big", "small", "big", "small", "big"]);
});

Deno.test("with per, each value has an allowance, and a project sees only its own", async () => {
  const limits = withLimits({ each: { steps: 1, per: "${project}/${input.to}", workflows } });
  await using world = await createStepsWorld(limits);
  const { steps } = world;
  await steps.define("flow", [task("a")]);
  await steps.post("/definitions?project=other", { id: "flow", body: { steps: [task("a")] } });
  for (const to of ["x", "x", "y"]) await steps.start("flow", { input: { to } });
  for (const to of ["x", "x"]) await steps.start("flow", { input: { to }, project: "other" });

  expect((await steps.claim()).map(({ input }) => input.to)).toEqual(["x", "y"]);
  const [limit] = await new Rayline({ endpoint: world.url }).limits.list();
  expect(limit.uses.map(({ perValue, queued }) => [perValue, queued]))
    .toEqual([["default/x", 1], ["default/y", 0]]);
  expect([limit.queued, limit.queue.length]).toEqual([2, 1]);
});

Deno.test("a step under two limits holds neither while it waits, and is not passed over for ever", async () => {
  const limits = withLimits({
    left: { steps: 1, workflows: ["left", "both"] },
    right: { steps: 1 },
  });
  await using world = await createStepsWorld(limits);
  const { steps } = world;
  await steps.define("left", [task("left")]);
  await steps.define("right", [task("right", { limit: "right" })]);
  await steps.define("both", [task("both", { limit: "right" })]);
  for (const id of ["right", "both", "left"]) await steps.start(id);
  const held = await steps.claim();
  expect(held.map(({ step_key }) => step_key)).toEqual(["right", "left"]);

  // Each limit always has a newer step to give its place to.
  for (let turns = 0; held[0].step_key !== "both"; turns++) {
    expect(turns).toBeLessThan(8);
    const lease = held.shift();
    await steps.start(lease.step_key);
    await lease.complete();
    held.push(...await steps.claim());
  }
  expect(held).toHaveLength(1);
});

Deno.test("steps that no worker serves give up their places, and get them when one comes", async () => {
  await using world = await createStepsWorld(withLimits({ model: { steps: 1, workflows } }));
  const { steps } = world;
  for (const id of ["gone", "here"]) await steps.define(id, [task(id)]);
  for (const id of ["gone", "gone", "gone", "here"]) await steps.start(id);
  const here = { definitions: [{ id: "here" }] };
  expect(await steps.claim(here)).toEqual([]);
  world.clock.advance(TTL + 1000);
  await (await steps.lease(here)).complete();
  for (let count = 0; count < 3; count++) {
    const leases = await steps.claim();
    expect(leases).toHaveLength(1);
    await leases[0].complete();
  }
});

Deno.test("a budget tells of 80% and of its end once, and turns away what was ready", async () => {
  await using chat = startChat();
  const { posts, url } = chat;
  const limits = withLimits({ team: { usd: "10/week", workflows: ["flow"] } });
  await using world = await createStepsWorld({ ...limits, notify: { url } });
  const { steps } = world;
  await steps.define("flow", each(task("item")));
  for (const _ of [1, 2, 3]) await steps.start("flow", { input: { items: Array(200).fill(0) } });
  await steps.define("free", [task("free")]);
  await steps.start("free");
  const first = await steps.lease({ definitions: [{ id: "flow" }] });
  const leases = [first, ...await steps.claim({ max: 4 })];
  for (const [index, usd] of [7, 1, 1, 1, 1].entries()) await leases[index].complete(0, usage(usd));

  await until(() => posts.length === 2);
  expect(posts.map(({ type, data }) => [type, data.limit, data.spent_usd]))
    .toEqual([["limit.warning", "team", 8], ["limit.reached", "team", 10]]);
  expect(posts[1].text).toContain("flow used up the limit team: $10.00 of the week's budget");
  // One claim gives up after many refusals, and a later one goes on from there.
  expect((await steps.lease()).step_key).toBe("free");
  expect((await steps.get("/limits")).body[0].queued).toBe(595);
  world.clock.advance(7 * DAY_MS);
  await until(async () => (await steps.get("/limits")).body[0].queued === 0);
});

Deno.test("a turn that spends on is stopped, and goes on in its conversation the next day", async () => {
  const turns = [];
  async function runTurn(slot, turn, observe) {
    slot.release();
    const conversation = { id: "c", reportedCostUsd: 0, contextTokens: 1 };
    if (turns.push(turn) > 1) {
      return { kind: "answered", text: "<result>done</result>", costUsd: 0, conversation };
    }
    for (const costUsd of [1, 1.25]) await observe({ kind: "spending", costUsd, conversation });
    await until(() => turn.signal.aborted);
    return { kind: "stopped", costUsd: 1.25, conversation };
  }
  await using world = await createStepsWorld(
    { ...withLimits({ team: { usd: "1/day", workflows } }), backends: { claude: { runTurn } } },
    {
      "flow/START.md": "Work",
      "push/START.sh": "echo '<result>pushed</result>'",
      "paid/workflow.yaml": "state_options: { START: { limit: team } }",
      "paid/START.sh": "echo '<result></result>'",
    },
  );
  const run = await world.start("flow");
  await until(async () => (await saying(world, run)).includes("is spent"));
  // A script costs nothing, and waits only if it asks to.
  expect((await (await world.start("push")).ended()).result).toBe("pushed");
  expect(await saying(world, await world.start("paid"))).toContain("is spent");
  const { attempts } = (await world.steps.get(`/runs/${run.id}`)).body;
  expect(attempts[0].error.message).toBe("stopped because a spend limit is reached");
  world.clock.advance(DAY_MS);
  expect((await run.ended()).result).toBe("done");
  expect(turns[1].history.kind).toBe("continue");
});

Deno.test("a turn that waits for permission holds no place, and a clean-up needs none", async () => {
  const second = Promise.withResolvers();
  const model = async (turn, number) =>
    number === 1
      ? `<result>${await turn.askPermission({ tool: "Bash", input: {} })}</result>`
      : await second.promise;
  await using world = await createStepsWorld(
    { model, ...withLimits({ model: { steps: 1, workflows } }) },
    {
      "flow/START.md": "---\npermissions: ask\n---\nWork",
      "tidy/workflow.yaml": "finally: END",
      "tidy/START.sh": "exit 1",
      "tidy/END.sh": "touch tidied; echo '<result></result>'",
    },
  );
  const asking = await world.start("flow");
  const ask = await asking.nextAsk();
  await world.start("flow");
  await until(() => world.turns.length === 2);
  await ask.answer("allow");
  expect((await world.steps.get("/limits")).body[0].queue).toMatchObject([{ run_id: asking.id }]);

  const tidy = await world.start("tidy");
  await tidy.cancel();
  await tidy.ended();
  expect(Deno.statSync(world.folder.path("tidied")).isFile).toBe(true);
  expect((await asking.read()).status).toBe("running");
  second.resolve("<result></result>");
  expect((await asking.ended()).result).toBe("true");
});

Deno.test("a limit's table is checked, and its globs match whole ids", () => {
  const problem = (table) => SharedLimits.safeParse({ x: table }).error?.issues[0].message;
  using folder = createFolder({ "config.toml": '[limit.x]\nsteps = 1\nworkflow = ["a"]' });
  expect(() => loadConfig({ homeDir: folder.dir }, () => {})).toThrow(':3: unknown key "workflow"');
  expect(problem({ workflows })).toBe("must have runs, steps, rate or usd");
  expect(problem({ runs: 1 })).toContain("needs workflows");
  expect(problem({ steps: 0 })).toContain("from 1");
  expect(problem({ rate: "0/s" })).toContain('"10/s"');
  expect(problem({ usd: "20/year" })).toContain('"20/day"');
  expect(problem({ usd: "1/day", timezone: "Mars" })).toContain("time zone");
  expect(problem({ steps: 1, per: "${inputs.x}" })).toContain("template");
  expect(SharedLimits.parse({ x: { rate: "3/10m" } })[0].rate.windowMs).toBe(600_000);
  expect(
    ["a-b-c", "a--c", "a-c", "xa-b-c"].map((id) => coversWorkflow({ workflows: ["a-*-c"] }, id)),
  )
    .toEqual([true, true, false, false]);
});
