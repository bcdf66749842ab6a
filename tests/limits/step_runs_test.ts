import { expect } from "expect";
import { DAY_MS, MiB } from "../../core/base/limits.ts";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";
import { stepsClient, task, waitFor } from "../support/steps.ts";
import { createCappedProject, refusals, step, times } from "./capped.ts";

const TOO_LONG_MS = 3650 * DAY_MS + 1;
const matches = (path, value) => ({ path, op: "matches", value });
const each = (body, more) => ({ id: "each", kind: "foreach", over: "input.items", body, ...more });
const ask = (id, more) => ({ id, kind: "ask", question: "?", ...more });
const zeros = (count) => Array(count).fill(0);

/** By name: the nodes, and what the refusal says. */
const BAD_DEFINITIONS = {
  "a large definition": [[task("a", { input: "x".repeat(2 * MiB) })], /2 MiB/],
  "many nodes": [times(10_001, (at) => task(`a${at}`)), /10000/],
  "a long id": [[task("a".repeat(256))], /255/],
  "a long path": [
    [task("a", { input: `\${input.${"a".repeat(1024)}}` })],
    /at most 1024 characters/,
  ],
  "a long pattern": [[task("a", { when: matches("input", "a".repeat(4097)) })], /4096/],
  "many choices": [[ask("a", { choices: times(101, String) })], /choices.*100/],
  "many names": [[ask("a", { who: times(101, (at) => `p${at}`) })], /who.*100/],
  "many schemas (slow)": [
    times(
      10_000,
      (at) => ask(`a${at}`, { schema: { properties: { [at]: { pattern: `^${at}+$` } } } }),
    ),
    /schemas take over 1000 ms/,
  ],
  "a long sleep": [[{ id: "a", kind: "sleep", ms: TOO_LONG_MS }], /315360000000/],
  "a long timeout": [[task("a", { step_timeout_ms: TOO_LONG_MS })], /315360000000/],
  "a long retry delay": [[task("a", { retry: { initial_ms: TOO_LONG_MS } })], /315360000000/],
};

/** By name: the node, the run's input, and what its error says. */
const BAD_RUNS = {
  "a wide foreach": [each(task("one")), { items: zeros(501) }, /max_items.*500/],
  "a wider one": [each(task("one"), { max_items: 1e6 }), { items: zeros(100_001) }, /100000/],
  "a template that multiplies its input": [
    task("a", { input: "${input}".repeat(4096) }),
    "x".repeat(MiB),
    /32 MiB/,
  ],
  "items that multiply it (slow)": [
    each(task("one", { input: "${input.text}" })),
    { items: zeros(500), text: "x".repeat(MiB) },
    /128 MiB/,
  ],
  "a long key": [waitFor("a", { key: "${input}" }), "x".repeat(4097), /4096/],
  "a slow match (slow)": [
    task("a", { when: matches("input", "[ab]*a[ab]{900}\\d") }),
    "ab".repeat(2 * MiB),
    /500 ms/,
  ],
  "guards that are slow together (slow)": [
    each(task("one", { when: matches("input.text", "[ab]*a[ab]{30}\\d") }), { max_items: 1e5 }),
    { items: zeros(100_000), text: "ab".repeat(5000) },
    /guards take over 1000 ms/,
  ],
  "a loop that only skips (slow)": [
    {
      id: "a",
      kind: "loop",
      max_iterations: 1e9,
      body: task("b", { when: { path: "input", op: "eq", value: 1 } }),
    },
    0,
    /10000 iterations/,
  ],
};

Deno.test("a step workflow past a limit is refused or fails, and the daemon goes on", async (t) => {
  await using project = createCappedProject();
  const daemon = await project.serve();
  const steps = stepsClient(daemon);
  const refuses = refusals(t);
  const expectFailure = async (run, wording) =>
    expect(await run.ended()).toMatchObject({
      status: "failed",
      error: expect.stringMatching(wording),
    });

  for (const [name, [nodes, wording]] of Object.entries(BAD_DEFINITIONS)) {
    await refuses(
      name,
      400,
      wording,
      () => steps.post("/definitions", { id: "flow", body: { steps: nodes } }),
    );
  }
  await refuses("a slow schema", 400, /500 ms/, async () => {
    await steps.define("slow", { steps: [], input_schema: { pattern: "^(a+)+$" } });
    return await steps.post("/runs", { definition_id: "slow", input: `${"a".repeat(99)}!` });
  });

  for (const [name, [node, input, wording]] of Object.entries(BAD_RUNS)) {
    await step(t, name, async () => expectFailure(await steps.begin([node], input), wording));
  }

  await step(t, "a claim's reply takes no lease past 8 Mi characters", async () => {
    const run = await steps.begin([{
      id: "a",
      kind: "parallel",
      branches: times(9, (at) => task(`b${at}`)),
    }], "x".repeat(MiB));
    expect([(await steps.claim()).length, (await steps.claim()).length]).toEqual([8, 1]);
    await run.cancel();
  });

  await step(t, "a title is cut", async () => {
    await steps.define("empty", []);
    expect((await steps.start("empty", { title: "x".repeat(999) })).first.title).toHaveLength(200);
  });

  await step(t, "a code run's names are short, and 500 of them are drawn (slow)", async () => {
    const ray = new Rayline({ endpoint: daemon.url });
    const worker = new Worker(ray).register(workflow({ id: "named" }, async (ctx) => {
      await Promise.all(times(501, (at) => ctx.step(String(at).padEnd(128, "x"), () => at)));
      await ctx.step("x".repeat(129), () => 1);
    }));
    await worker.start();
    const run = await steps.start("named");
    await expectFailure(run, /up to 128/).finally(() => worker.stop());
    const { nodes } = (await steps.get(`${run.path}/graph`)).body;
    expect(nodes.filter(({ kind }) => kind === "task")).toHaveLength(500);
  });

  await step(t, "a page has 1,000 groups and attempts (slow)", async () => {
    const never = { path: "item", op: "eq", value: 1 };
    const nodes = times(1001, (at) => each(task(`t${at}`, { when: never }), { id: `e${at}` }));
    const run = await steps.begin(nodes, { items: [0] });
    await run.ended();
    const { groups, total } = (await steps.get(`${run.path}/groups?limit=9999`)).body;
    const { attempts } = (await steps.get(`${run.path}/attempts?limit=9999`)).body;
    expect([groups.length, total, attempts.length]).toEqual([1000, 1001, 1000]);
  });

  await step(t, "subworkflows nest eight deep", async () => {
    await steps.define("level0", []);
    for (let level = 1; level <= 9; level++) {
      await steps.define(`level${level}`, [{
        id: "a",
        kind: "subworkflow",
        definition: `level${level - 1}`,
      }]);
    }
    expect((await (await steps.start("level8")).ended()).status).toBe("succeeded");
    await expectFailure(await steps.start("level9"), /depth 8/);
  });

  await step(t, "a step fails as often as max_attempts says, and its words are cut", async () => {
    const run = await steps.begin([task("a", { retry: { max_attempts: 17, initial_ms: 0 } })]);
    for (let count = 0; count < 17; count++) {
      await (await steps.lease()).fail("retryable", { message: "x".repeat(20_000) });
    }
    await expectFailure(run, /failed: x+/);
    expect((await run.detail()).attempts[0].error.message).toHaveLength(16_384);
  });
});
