import { expect } from "expect";
import { workflow } from "../../sdk/mod.ts";
import { sumUsage } from "../../sdk/worker/context.ts";
import { until } from "../support/until.ts";
import { answer, createStudio } from "./studio.ts";

async function withIngest(reply) {
  const studio = await createStudio();
  studio.intercept = ({ path }, passOn) => path === "/v1/ingest" ? reply() : passOn();
  return studio;
}

Deno.test("spans nest under their step, and their usage is summed into it", async () => {
  await using studio = await withIngest(() => answer(200, {}));
  const research = workflow({ id: "research" }).agent("think", async (ctx) => {
    ctx.setUsage({ outputTokens: 1 });
    await ctx.withSpan({
      name: "ask",
      kind: "model_generation",
      model: "gpt-4o",
      input: { myKey: 1 },
    }, async (span) => {
      span.setUsage({ inputTokens: 10, inputDetails: { cacheWrite5m: 4 } });
      span.setAttributes({ topP: 1 });
      await span.withSpan("inner", (inner) => (inner.setUsage({ inputTokens: 5 }), globalThis));
      return "answer";
    });
    await ctx.withSpan("tool", () => Promise.reject(new RangeError("too far"))).catch(() => {});
  });
  const worker = await studio.work(research);

  const { run, attempts: [attempt] } = await studio.ended(await studio.start(research));
  await worker.stop();

  const [inner, ask, tool] = studio.sentTo("/ingest").flatMap(({ body }) => body.spans);
  expect(ask).toMatchObject({
    trace_id: run.traceId,
    span_id: expect.stringMatching(/^[\da-f]{16}$/),
    parent_span_id: attempt.spanId,
    status: "ok",
    model: "gpt-4o",
    input: { myKey: 1 },
    output: "answer",
    attributes: { topP: 1 },
    usage: { input_tokens: 10, input_details: { cache_write_5m: 4 } },
    correlation: { project: "default", run_id: run.runId },
    end_time: expect.stringMatching(/Z$/),
  });
  expect(inner).toMatchObject({ name: "inner", kind: "generic", parent_span_id: ask.span_id });
  expect(tool).toMatchObject({
    status: "error",
    error: { message: "too far", kind: "RangeError" },
  });
  expect(attempt.usage).toMatchObject({ model: "gpt-4o", inputTokens: 15, outputTokens: 1 });
});

Deno.test("an ingest that hangs, then refuses, neither delays nor fails a step", async () => {
  const ingest = Promise.withResolvers();
  await using studio = await withIngest(() => ingest.promise);
  const traced = workflow({ id: "traced" }).step("work", (ctx) => ctx.withSpan("a", () => 1));
  await studio.work(traced);

  await studio.ray.runs.startAndWait({ definitionId: "traced" });
  ingest.resolve(answer(403, { message: "This key may not ingest" }));

  expect(await until(() => studio.reported[0])).toBe(
    "Spans are being dropped: This key may not ingest",
  );
});

Deno.test("a sum names the model that used most, and drops counts that only some parts have", () => {
  expect(sumUsage([
    { model: "small", inputTokens: 4, totalTokens: 4, inputDetails: { text: 3, cacheRead: 1 } },
    { model: "large", provider: "acme", inputTokens: 9 },
    { model: "small", outputTokens: 2 },
  ])).toEqual({
    model: "large",
    provider: "acme",
    inputTokens: 13,
    outputTokens: 2,
    inputDetails: { cacheRead: 1 },
  });
});

Deno.test("the usages of different providers add up, and one that cannot be read is named", async () => {
  await using studio = await withIngest(() => answer(200, {}));
  const model = "claude-sonnet-4-5";
  const mixed = workflow({ id: "mixed" }).agent("think", async (ctx) => {
    ctx.setUsage({ model, input_tokens: 10_000, cache_read_input_tokens: 50_000 });
    for (const usage of [{ prompt_tokens: 90_000, completion_tokens: 1000 }, { eval_count: 5 }]) {
      await ctx.withSpan({ name: "ask", model }, (span) => span.setUsage(usage));
    }
  });
  await studio.work(mixed);

  const { run, attempts: [{ usage }] } = await studio.ended(await studio.start(mixed));
  expect(usage).toEqual({
    model,
    inputTokens: 150_000,
    outputTokens: 1000,
    inputDetails: { cacheRead: 50_000 },
    unread: ["eval_count"],
  });
  expect(run.costUsd).toBeCloseTo(0.3 + 0.015 + 0.015, 6);
});
