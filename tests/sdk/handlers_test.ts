import { expect } from "expect";
import { RetryableError, StepFailure, workflow } from "../../sdk/mod.ts";
import { until } from "../support/until.ts";
import { createStudio, never } from "./studio.ts";

Deno.test("every construct finds its handler, and prior holds what each returned", async () => {
  await using studio = await createStudio();
  const double = workflow({ id: "double" }).step("times", (_, n) => n * 2).output(
    "${steps.times.output}",
  );
  const tour = workflow({ id: "tour" })
    .step("list_items", ({ setState }) => (setState({ seen_by: "list" }), { my_items: [1, 2] }))
    .parallel("both", (branches) => branches.step("left", () => "L").agent("right", () => "R"))
    .foreach(
      "each",
      { over: "steps.list_items.output.my_items" },
      (body) => body.step("add", (_, n) => n + 10, { input: "${item}" }),
    )
    .loop("again", { maxIterations: 2 }, (body) => body.step("turn", (ctx) => ctx.stepKey))
    .subworkflow("child", { definition: double, input: 21 })
    .step("look", (ctx, input, prior) => ({ state: ctx.state, input, prior }))
    .output("${steps.look.output}");
  await studio.work([tour, double]);

  const { output, run } = await studio.ray.runs.startAndWait({ definitionId: "tour", input: "in" });

  expect(output).toMatchObject({
    state: { seen_by: "list" },
    input: "in",
    prior: {
      list_items: { output: { my_items: [1, 2] } },
      both: { left: { output: "L" }, right: { output: "R" } },
      each: { outputs: [11, 12] },
      again: { outputs: ["again[0]/turn", "again[1]/turn"] },
      child: { output: 42 },
    },
  });
  expect(await studio.ray.runs.cause(run.runId, { step: "each[0]", maxDepth: 1 })).toMatchObject({
    chain: [{ stepKey: "list_items", silentProducer: true }],
  });
});

Deno.test("a throw fails the step with its class, and what it used is still charged", async () => {
  await using studio = await createStudio();
  const throwing = (thrown) => () => Promise.reject(thrown);
  const goOn = { onError: "continue" };
  const failing = workflow({ id: "failing" })
    .step("flaky", (ctx) => {
      ctx.setUsage({ model: "gpt-4o", inputTokens: 1_000_000 });
      if (ctx.attempt === 0) throw new RetryableError("busy", { details: { httpStatus: 429 } });
    }, { retry: { maxAttempts: 2, initialMs: 0 } })
    .step("picky", throwing(new StepFailure("invalid_input", "no such user")), goOn)
    .step("buggy", throwing(new TypeError("")), goOn)
    .step("odd", throwing(undefined), goOn);
  await studio.work(failing);

  const started = await studio.start(failing);
  await until(
    async () => (studio.world.clock.advance(1),
      (await studio.ray.runs.get(started.runId)).run.endedAt),
  );
  const { run, attempts } = await studio.ended(started);

  expect(run.costUsd).toBeCloseTo(5);
  expect(attempts.map(({ error }) => error)).toMatchObject([
    { class: "retryable", message: "busy", details: { httpStatus: 429 } },
    undefined,
    { class: "invalid_input", message: "no such user" },
    {
      class: "fatal",
      message: "TypeError",
      details: { stack: expect.stringContaining("handlers_test") },
    },
    { class: "fatal", message: "undefined" },
  ]);
});

Deno.test("a result that cannot be sent fails its own step and no other", async () => {
  await using studio = await createStudio();
  const goOn = { onError: "continue" };
  const cycle = {};
  cycle.self = cycle;
  const deep = JSON.parse("[".repeat(2000) + "]".repeat(2000));
  const results = workflow({ id: "results" }).parallel("all", (branches) =>
    branches
      .step(
        "cycle",
        (ctx) => (ctx.setUsage({ model: "gpt-4o", inputTokens: 1_000_000 }), cycle),
        goOn,
      )
      .step("huge", () => "€".repeat(11_200_000), goOn)
      .step("deep", () => deep, goOn)
      .step("bad_usage", (ctx) => ctx.setUsage({ inputTokens: "many" }), goOn)
      .step("late", () => Promise.reject(new RetryableError("x", { retryAfterMs: 1e15 })), goOn)
      .step("fine", () => "ok"));
  await studio.work(results, { concurrency: 8 });

  const { run, attempts } = await studio.ended(await studio.start(results));

  const fatal = (cause) => ({ error: { class: "fatal", message: expect.stringMatching(cause) } });
  expect(attempts).toMatchObject([
    fatal(/not JSON.*circular/),
    fatal(/larger than 32 MiB/),
    fatal(/cannot be sent/),
    { status: "succeeded", usage: { unread: ["input_tokens"] } },
    fatal(/retry_after_ms/),
    { output: "ok" },
  ]);
  expect(run.costUsd).toBeCloseTo(2.5);
});

Deno.test("a handler that ignores its deadline still frees its slot", async () => {
  await using studio = await createStudio();
  const signals = [];
  const stuck = (ctx) => (signals.push(ctx.signal), never());
  const slow = workflow({ id: "slow" })
    .step("safe", stuck, { stepTimeoutMs: 10, onError: "continue" })
    .step("once", stuck, {
      stepTimeoutMs: 10,
      onError: "continue",
      effect: "at_most_once",
      retry: { maxAttempts: 3 },
    })
    .step("patient", () => new Promise((resolve) => setTimeout(resolve, 20)), {
      stepTimeoutMs: 2 ** 32,
    });
  await studio.work(slow, { concurrency: 1 });

  const { attempts } = await studio.ended(await studio.start(slow));

  expect(attempts.map(({ error }) => error?.class)).toEqual(["retryable", "fatal", undefined]);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});

Deno.test("a cancel reaches the handler by a heartbeat, and frees its slot", async () => {
  await using studio = await createStudio({ engineConfig: { leaseTtlMs: 60 } });
  let signal;
  const job = workflow({ id: "job" }).step(
    "work",
    (ctx, input) => input ?? (signal = ctx.signal, never()),
  );
  await studio.work(job, { concurrency: 1 });
  const { runId } = await studio.start(job);
  await until(() => signal);

  await studio.ray.runs.cancel(runId);

  expect((await studio.ended(await studio.start(job, "quick"))).run.status).toBe("succeeded");
  expect(signal.reason.body.reason).toBe("run_terminal");
});

Deno.test("a lease goes to its exact version, else to the unversioned workflow", async () => {
  await using studio = await createStudio();
  const saying = (word, version) =>
    workflow({ id: "say", version }).step("say", () => word).output([word, "${steps.say.output}"]);
  await studio.work([saying("any"), saying("one", 1)]);
  await studio.ray.definitions.create(saying("later"));
  const outputOf = async (version) =>
    (await studio.ray.runs.startAndWait({ definitionId: "say", version })).output;

  expect(await outputOf(1)).toEqual(["one", "one"]);
  expect(await outputOf(2)).toEqual(["any", "any"]);
  expect(await outputOf(3)).toEqual(["later", "any"]);
  expect(studio.sentTo("/claim")[0].body.definitions).toEqual([{ id: "say", version: 1 }, {
    id: "say",
    code_version: 2,
  }]);
});
