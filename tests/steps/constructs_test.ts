import { expect } from "expect";
import { createStepsWorld, task } from "../support/steps.ts";

const NEVER = { path: "input.never", op: "exists" };
const GO_ON = { on_error: "continue" };
const keys = (leases) => leases.map(({ step_key }) => step_key);
const each = (body, more) => ({ id: "each", kind: "foreach", over: "input", body, ...more });

Deno.test("a false guard skips, evaluates nothing else, and may do so any number of times", async () => {
  await using world = await createStepsWorld();
  const skipped = Array.from({ length: 1000 }, (_, n) => task(`t${n}`, { when: NEVER }));
  const run = await world.steps.begin({
    steps: [each(task("i"), { when: NEVER }), ...skipped],
    output: "${steps.each}",
  });
  expect(run.first).toMatchObject({ status: "succeeded", output: { status: "skipped" } });
  expect((await run.attempts()).slice(0, 2)).toEqual(["each#0 skipped", "t0#0 skipped"]);

  const long = await world.steps.begin([{
    id: "l",
    kind: "loop",
    max_iterations: 1000,
    body: task("b", { when: NEVER }),
  }]);
  expect(long.first.status).toBe("running");
  expect((await long.ended()).status).toBe("succeeded");
});

Deno.test("on_error decides what a failure does, and later steps can read it", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a", GO_ON), task("b")]);
  await (await world.steps.lease()).fail("invalid_input", { details: { more: 1 } });
  const second = await world.steps.lease();
  expect(second.prior).toEqual({
    a: { status: "failed", error: { class: "invalid_input", message: "boom" } },
  });
  await second.fail("fatal");
  expect(await run.read()).toMatchObject({
    status: "failed",
    error: 'step "b" failed: boom',
    cursor: { index: 1 },
  });
});

Deno.test("sleeps are timers that outlast a restart and never wrap", async () => {
  await using world = await createStepsWorld();
  const until = [{ id: "nap", kind: "sleep_until", at: "${input}" }];
  const run = await world.steps.begin([{ id: "nap", kind: "sleep", ms: 5000 }, task("a")]);
  expect(await run.detail()).toMatchObject({
    attempts: [],
    timers: [{ kind: "sleep", step_key: "nap", due_at: "2027-01-04T09:00:05.000Z" }],
  });
  await world.restart({ downMs: 4999 });
  expect(await world.steps.claim()).toEqual([]);
  await world.restart({ downMs: 1 });
  expect((await world.steps.lease()).prior).toEqual({});

  expect((await (await world.steps.begin(until, "1999-01-01T01:00:00+01:00")).ended()).status).toBe(
    "succeeded",
  );
  expect((await (await world.steps.begin(until, "9999-12-31T23:59:59Z")).detail()).timers[0].due_at)
    .toMatch(/^2262-04-11/);
  for (const at of ["tomorrow", "2027-02-30T00:00:00Z", "2027-01-01T00:00:00"]) {
    expect((await world.steps.begin(until, at)).first).toMatchObject({
      status: "failed",
      error: expect.stringContaining(at),
    });
  }
});

Deno.test("branches join once, and a retry holds the join", async () => {
  await using world = await createStepsWorld();
  const branches = [
    task("a"),
    task("b"),
    task("c", { retry: { max_attempts: 2 }, ...GO_ON }),
    task("d", { when: NEVER }),
  ];
  const run = await world.steps.begin([{ id: "p", kind: "parallel", branches }, task("after")]);
  const [a, b, c] = await world.steps.claim();
  expect(keys([a, b, c])).toEqual(["p/a", "p/b", "p/c"]);
  await Promise.all([a.complete(1), b.complete(2), c.fail()]);
  expect((await run.read()).cursor.index).toBe(0);
  world.clock.advance(1000);
  await (await world.steps.lease()).fail();

  const after = await world.steps.claim();
  expect(after.map(({ prior }) => prior.p)).toEqual([{
    status: "failed",
    a: { status: "succeeded", output: 1 },
    b: { status: "succeeded", output: 2 },
    c: { status: "failed", error: { class: "retryable", message: "boom" } },
    d: { status: "skipped" },
  }]);
  const journal = await run.journal();
  expect(journal.map(({ seq }) => seq)).toEqual([...journal.keys()]);
  expect(journal.filter(({ kind }) => kind === "run_cursor").length).toBe(1);
});

Deno.test("a foreach keeps to its concurrency, lowest index first", async () => {
  await using world = await createStepsWorld();
  const body = task("i", {
    input: "${index}:${item}",
    when: { path: "item", op: "ne", value: "skip" },
    retry: { max_attempts: 2 },
    ...GO_ON,
  });
  const run = await world.steps.begin({
    steps: [each(body, { concurrency: 2 })],
    output: "${steps.each}",
  }, ["a", "skip", "c", "d", "e"]);
  expect((await run.attempts()).length).toBe(5);
  const [a, c] = await world.steps.claim();
  expect([a.input, c.input, await world.steps.claim()]).toEqual(["0:a", "2:c", []]);
  await world.steps.begin([task("other")]);
  expect(keys(await world.steps.claim({ max: 1 }))).toEqual(["other"]);

  await a.fail();
  world.clock.advance(1000);
  await run.hasAttempt("each[0]#1 pending");
  const retried = await world.steps.claim();
  expect(keys(retried)).toEqual(["each[0]"]);
  await Promise.all([retried[0].complete("A"), c.fail("fatal")]);
  for (const lease of (await world.steps.claim()).reverse()) await lease.complete(lease.input);
  expect((await run.read()).output).toEqual({
    status: "failed",
    outputs: ["A", null, null, "3:d", "4:e"],
  });
});

Deno.test("an empty or wholly skipped fan-out moves on, and a bad one fails", async () => {
  await using world = await createStepsWorld();
  const outcome = async (node, input) => {
    const { first } = await world.steps.begin({ steps: [node], output: "${steps.each}" }, input);
    return first.output ?? first.error;
  };
  const skipped = task("i", { when: NEVER });
  expect(await outcome(each(task("i")), [])).toEqual({ status: "succeeded", outputs: [] });
  expect(await outcome(each(skipped), [1, 2])).toEqual({
    status: "succeeded",
    outputs: [null, null],
  });
  expect(await outcome({ id: "each", kind: "parallel", branches: [skipped] })).toEqual({
    status: "succeeded",
    i: { status: "skipped" },
  });
  expect(await outcome(each(task("i"), GO_ON), {})).toContain("over");
  expect(await outcome(each(task("i"), { max_items: 1 }), [1, 2])).toContain("Raise max_items");
});

Deno.test("a loop tests until after each iteration, and may reach its maximum", async () => {
  await using world = await createStepsWorld();
  const until = { path: "steps.again.output", op: "eq", value: "good" };
  const loop = {
    id: "l",
    kind: "loop",
    max_iterations: 3,
    until,
    body: task("again", { input: ["${iter.index}", "${steps.l.outputs}"] }),
  };
  for (const outputs of [["bad", "good"], ["bad", "bad", "bad"]]) {
    const run = await world.steps.begin({ steps: [loop], output: "${steps}" });
    for (const [n, output] of outputs.entries()) {
      const lease = await world.steps.lease();
      expect([lease.step_key, lease.input]).toEqual([`l[${n}]/again`, [
        n,
        n ? outputs.slice(0, n) : null,
      ]]);
      await lease.complete(output);
    }
    expect((await run.read()).output).toEqual({ l: { status: "succeeded", outputs } });
  }
});
