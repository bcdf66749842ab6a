import { expect } from "expect";
import { sqliteTest } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const MiB = 1024 * 1024;
const DAY_MS = 86_400_000;

Deno.test("what a failed turn spent counts against the budget, and stops its retries", async () => {
  const model = () => ({ kind: "failed", message: "overloaded", permanent: false, costUsd: 1.5 });
  await using world = await createWorld({ "flow/START.md": "Work" }, { model });
  const run = await world.start("flow", { budget: 1 });

  await run.event("error_occurred");
  world.clock.advance(1000);

  expect((await run.event("agent_paused")).Reason).toBe("budget");
  expect((await run.ended()).cost_usd).toBe(1.5);
  expect(world.turns).toHaveLength(1);
});

Deno.test("what a worker's failed attempt spent counts against the ceiling", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin({
    steps: [task("think", { retry: { max_attempts: 9, initial_ms: 0 } })],
    limits: { max_cost_usd: 1 },
  });

  const usage = { model: "gpt-4o", input_tokens: 1_000_000 };
  await (await world.steps.lease()).fail("retryable", {}, usage);
  await until(async () => {
    expect(await world.steps.claim()).toEqual([]);
    return (await run.read()).ended_at;
  });

  expect(await run.read()).toMatchObject({ status: "failed", cost_usd: 2.5 });
});

Deno.test("a payload of megabytes goes through an ask, a restart and a script", async () => {
  await using world = await createWorld({
    "flow/START.sh": `echo '<ask next="COPY">Paste it</ask>'`,
    "flow/COPY.sh": `cp "$RAY_INPUT_FILE" "$RAY_OUTPUT"; echo '<result></result>'`,
  });
  const payload = "a line with é and <goto>START</goto>\n".repeat(MiB / 8);
  const run = await world.start("flow");

  await (await run.nextAsk()).answer(payload);
  await world.restart();

  expect((await run.ended()).result === payload).toBe(true);
});

Deno.test("a model's words reach a script as data, by input and by fork attribute", async () => {
  const words = "$(touch ran) `touch ran`; touch ran # '; touch ran; '";
  const model = () => `<fork next="USE" input="${words}" item="${words}">USE</fork>`;
  await using world = await createWorld({
    "flow/START.md": "Name it",
    "flow/USE.sh": `echo {{input}} {{item}} "$item" "$RAYMOND_INPUT" >> log
      echo '<result></result>'`,
  }, { model });

  expect((await (await world.start("flow")).ended()).status).toBe("completed");

  expect(world.folder.lines("log")).toContain(`{{input}} {{item}} ${words} ${words}`);
  expect(world.folder.has("ran")).toBe(false);
});

Deno.test("a daemon starts and works beside a command line's run, and the reverse", async () => {
  await using project = createProject({
    "slow/START.sh": "touch began; until [ -e go ]; do sleep 0.05; done; echo '<result>a</result>'",
    "quick/workflow.yaml": "",
    "quick/START.sh": "echo '<result>b</result>'",
  });
  const slow = project.spawn(["slow"]);
  await until(() => project.has("began"));

  const daemon = await project.serve(["--root", "."]);
  expect((await (await daemon.start("quick")).ended()).result).toBe("b");
  expect(await project.ray("quick")).toMatchObject({ code: 0, stdout: "b\n" });

  project.write({ go: "" });
  expect(await slow.ended).toMatchObject({ code: 0, stdout: "a\n" });
});

sqliteTest("under retention, the stores shrink back after each week's work", async () => {
  await using world = await createStepsWorld({ maintenance: { retention: { days: 1 } } });
  const { steps, pool } = world;
  const storedBytes = () =>
    [pool.storeFile, pool.traceFile].flatMap((file) => [file, `${file}-wal`])
      .reduce((sum, file) => sum + Deno.statSync(file).size, 0);

  for (let week = 0; week < 3; week++) {
    const run = await steps.begin([task("work")], "x".repeat(2 * MiB));
    await (await steps.lease()).complete("done");
    const tracePath = `/traces/${(await run.ended()).trace_id}`;
    await until(async () => {
      world.clock.advance(1000);
      return (await steps.get(tracePath)).body.trace?.is_complete;
    });
    expect(storedBytes()).toBeGreaterThan(2 * MiB);

    world.clock.advance(7 * DAY_MS);
    await until(async () => (await steps.get(tracePath)).status === 404);
    await world.daemon.maintenance.settled();
    expect(storedBytes()).toBeLessThan(MiB);
  }
});
