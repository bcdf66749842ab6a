import { expect } from "expect";
import { createStepsWorld, task, TTL } from "../support/steps.ts";

const DOLLAR = { model: "gpt-4o", output_tokens: 100_000 };

Deno.test("a ceiling stops the next claim, a root's its children, and not the last step", async () => {
  await using world = await createStepsWorld();
  const { begin, lease, claim, define } = world.steps;
  const exact = await begin({ steps: [task("a")], limits: { max_steps: 1, max_cost_usd: 1 } });
  await (await lease()).complete(1, { usage: DOLLAR });
  expect((await exact.read()).status).toBe("succeeded");

  await define("kid", [task("a"), task("b")]);
  for (const [field, value] of [["max_steps", 1], ["max_cost_usd", 1]]) {
    const root = await begin({
      steps: [{ id: "c", kind: "subworkflow", definition: "kid", on_error: "continue" }],
      limits: { [field]: value },
    });
    const first = await lease();
    await first.complete(1, { usage: DOLLAR });
    const bystander = await begin([task("free")]);
    expect((await claim({ max: 1 })).map(({ run_id }) => run_id)).toEqual([bystander.id]);
    expect(await root.read()).toMatchObject({
      status: "failed",
      cost_usd: 1,
      error: expect.stringContaining(field),
    });
    expect((await world.steps.run(first).read()).status).toBe("cancelled");
  }
});

Deno.test("tokens with no price are charged as a dear model's, and reach a ceiling", async () => {
  await using world = await createStepsWorld();
  for (const usage of [{ model: "模型-é", input_tokens: 1e6 }, { total_tokens: 1e6 }]) {
    const steps = [task("a"), task("b")];
    const capped = await world.steps.begin({ steps, limits: { max_cost_usd: 1 } });
    await (await world.steps.lease()).complete(1, { usage });
    expect(await world.steps.claim()).toEqual([]);
    const { run, attempts: [attempt] } = await capped.detail();
    expect(run.error).toContain("max_cost_usd (1) was reached");
    expect(attempt)
      .toMatchObject({
        usage,
        cost_is_estimated: true,
        priced_as: expect.stringContaining("opus"),
      });
  }
});

Deno.test("a run times out at its deadline", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin({ steps: [task("a")], limits: { run_timeout_ms: 2000 } });
  expect(run.first.deadline_at).toBe("2027-01-04T09:00:02.000Z");
  world.clock.advance(2000);
  expect(await run.ended()).toMatchObject({
    status: "timed_out",
    error: expect.stringContaining("run_timeout_ms"),
  });
});

Deno.test("each attempt has its own timeout, heartbeats or not", async () => {
  await using world = await createStepsWorld();
  const timed = { step_timeout_ms: 1000, retry: { max_attempts: 3, initial_ms: 0 } };
  const run = await world.steps.begin([task("a", { ...timed, effect: "at_most_once" })]);
  world.clock.advance(5000);
  await world.steps.lease();
  world.clock.advance(1000);
  const second = await world.steps.lease({ run_id: (await run.hasAttempt("a#1 pending"), run.id) });
  world.clock.advance(999);
  expect((await second.start()).status).toBe(200);
  world.clock.slip(1);
  expect((await second.fail()).body.reason).toBe("fenced");
  world.clock.advance(0);
  expect((await run.ended()).error).toContain("step_timeout_ms");
  expect(await run.attempts()).toEqual(["a#0 timed_out", "a#1 timed_out"]);
});

Deno.test("time in the queue is no part of a task's, a branch's or an iteration's timeout", async () => {
  await using world = await createStepsWorld();
  const timed = (id) => task(id, { step_timeout_ms: 1000 });
  const run = await world.steps.begin([
    timed("a"),
    { id: "p", kind: "parallel", branches: [timed("b")] },
    { id: "l", kind: "loop", max_iterations: 1, body: timed("c") },
  ]);
  for (let step = 0; step < 3; step++) {
    expect((await run.detail()).timers).toEqual([]);
    world.clock.advance(60_000);
    const lease = await world.steps.lease();
    world.clock.advance(999);
    expect((await lease.complete()).status).toBe(200);
  }
  expect((await run.read()).status).toBe("succeeded");
});

Deno.test("max_step_repeats stops a step that keeps losing its worker, but never before max_attempts", async () => {
  await using world = await createStepsWorld({ engineConfig: { maxStepRepeats: 2 } });
  const { begin, lease } = world.steps;
  const patient = await begin([task("a", { retry: { max_attempts: 5, initial_ms: 0 } })]);
  for (let count = 0; count < 4; count++) await (await lease()).fail();
  await (await lease()).complete();
  expect((await patient.read()).status).toBe("succeeded");

  for (const [maxAttempts, lapses] of [[1, 2], [3, 3]]) {
    const run = await begin([task("a", { retry: { max_attempts: maxAttempts } })]);
    for (let attempt = 0; attempt < lapses; attempt++) {
      await lease();
      world.clock.advance(TTL);
      await run.hasAttempt(`a#${attempt} orphaned`);
      world.clock.advance(TTL);
    }
    expect((await run.ended()).error).toContain("max_step_repeats");
    expect(await run.attempts()).toHaveLength(lapses);
  }
});

Deno.test("a foreach item's timeout counts from its lease", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([{
    id: "e",
    kind: "foreach",
    over: "input",
    body: task("i", { step_timeout_ms: 1000 }),
  }], [1]);
  world.clock.advance(5000);
  await world.steps.lease();
  expect((await run.detail()).timers[0]).toMatchObject({
    kind: "step_timeout",
    due_at: "2027-01-04T09:00:06.000Z",
  });
});

Deno.test("what a step spent before it timed out counts, once", async () => {
  await using world = await createStepsWorld();
  const slow = task("a", { step_timeout_ms: 300, retry: { max_attempts: 5, initial_ms: 0 } });
  const run = await world.steps.begin({ steps: [slow], limits: { max_cost_usd: 1 } });
  const lease = await world.steps.lease();
  world.clock.advance(300);
  await run.hasAttempt("a#1 pending");
  for (const _ of [1, 2]) {
    expect((await lease.fail("retryable", {}, DOLLAR)).body.reason).toBe("fenced");
  }
  expect(await world.steps.claim()).toEqual([]);
  expect(await run.read()).toMatchObject({ status: "failed", cost_usd: 1 });
});
