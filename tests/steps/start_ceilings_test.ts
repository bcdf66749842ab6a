import { expect } from "expect";
import { Rayline } from "../../sdk/mod.ts";
import { createStepsWorld, task } from "../support/steps.ts";

const DOLLAR = { model: "gpt-4o", output_tokens: 100_000 };

Deno.test("a start's ceilings replace a step workflow's own, one by one, and bind", async () => {
  await using world = await createStepsWorld();
  const { define, start, lease, claim } = world.steps;
  await define("flow", {
    steps: [task("a"), task("b")],
    limits: { max_steps: 5, max_cost_usd: 9 },
  });
  for (
    const [field, kept] of [["max_steps", { max_cost_usd: 9 }], ["max_cost_usd", { max_steps: 5 }]]
  ) {
    const run = await start("flow", { [field]: 1 });
    await (await lease()).complete(1, { usage: DOLLAR });
    expect(await claim()).toEqual([]);
    expect(await run.read())
      .toMatchObject({ ...kept, status: "failed", error: expect.stringContaining(`${field} (1)`) });
  }
  const late = await new Rayline({ endpoint: world.url }).runs
    .start({ definitionId: "flow", runTimeoutMs: 5000 });
  world.clock.advance(5000);
  expect((await world.steps.run({ run_id: late.runId }).ended()).status).toBe("timed_out");
});

Deno.test("max_steps stops a state run that loops, on either API, and a retry can raise it", async () => {
  await using world = await createStepsWorld({}, { "loop/START.sh": "echo '<goto>START</goto>'" });
  const run = await world.steps.start("loop", { max_steps: 2 });
  expect(await run.ended())
    .toMatchObject({ status: "failed", steps_used: 2, error: "max_steps (2) was reached" });
  await world.steps.post(`${run.path}/retry`, { max_steps: 3 });
  expect(await run.ended()).toMatchObject({ status: "failed", steps_used: 3 });

  const { id } = await world.start("loop", { max_steps: 1 });
  expect((await world.steps.run({ run_id: id }).ended()).steps_used).toBe(1);
});

Deno.test("a state run stops at its start's max_cost_usd, and ends at its run_timeout_ms", async () => {
  await using world = await createStepsWorld({ model: () => "<goto>START</goto>" }, {
    "loop/START.md": "Go on",
    "nap/START.sh": `echo '<sleep for="9d">START</sleep>'`,
  });
  const spender = await world.steps.start("loop", { max_cost_usd: 0.025 });
  expect((await spender.ended()).error).toContain("budget exceeded");
  expect(world.turns).toHaveLength(3);

  const sleeper = await world.steps.start("nap", { run_timeout_ms: 60_000 });
  world.clock.advance(60_000);
  expect((await sleeper.ended()).status).toBe("timed_out");
});

Deno.test("a ceiling that is misnamed or out of range starts nothing", async () => {
  await using world = await createStepsWorld();
  const { define, post, get } = world.steps;
  await define("flow", [task("a")]);
  for (
    const [field, value, says] of [
      ["budget", 0.5, "Use max_cost_usd"],
      ["limits", { max_steps: 1 }, "Use max_cost_usd, max_steps or run_timeout_ms"],
      ["max_cost_usd", 0, "above 0"],
      ["max_steps", 0, "at least 1"],
    ]
  ) {
    const start = { definition_id: "flow", [field]: value };
    expect(await post("/runs", start))
      .toMatchObject({ status: 400, body: { field, message: expect.stringContaining(says) } });
    expect((await post("/runs/batch", { runs: [start] })).body).toContain(says);
  }
  expect((await get("/runs")).body.runs).toEqual([]);
});

Deno.test("every start and retry names the ceiling that was misspelt, and ignores other fields", async () => {
  await using world = await createStepsWorld({}, { "flow/START.sh": "exit 1" });
  const { run_id: id } = (await world.steps.post("/runs", { definition_id: "flow" })).body;
  const send = (path, fields) =>
    world.post(path, { definition_id: "flow", workflow_id: "flow", ...fields });
  for (const path of ["/runs", "/v1/api/runs", `/runs/${id}/retry`, `/v1/api/runs/${id}/retry`]) {
    for (
      const [meant, fields] of Object.entries({
        max_cost_usd: ["maxCostUsd", "max_cost", "max_cots_usd", "budget_usd", "Budget", "limits"],
        max_steps: ["maxSteps", "max-steps", "max_step", "step_limit"],
        run_timeout_ms: ["runTimeoutMs", "timeout_ms", "run_timeout"],
      })
    ) {
      for (const field of fields) {
        const { status, body } = await send(path, { [field]: 1 });
        expect([status, JSON.stringify(body)])
          .toEqual([400, expect.stringContaining(`${field}: is an unknown field. Use ${meant}`)]);
      }
    }
  }
  const others = {
    maxCostUsd: null,
    max_tokens: 5,
    max_attempts: 2,
    metadata: {},
    tags: [],
    host: "a",
  };
  expect((await send("/runs", others)).status).toBe(201);
  expect((await send("/v1/api/runs", others)).status).toBe(200);
});
