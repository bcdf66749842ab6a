import { expect } from "expect";
import { readUsage } from "../../core/base/prices/provider_usage.ts";
import { createStepsWorld, task } from "../support/steps.ts";

const model = "claude-sonnet-4-5";

Deno.test("each provider's usage is read as it is, with every token counted once", () => {
  const ours = {
    input_tokens: 100,
    output_tokens: 30,
    input_details: { cache_read: 60 },
    output_details: { reasoning: 20 },
  };
  const anthropic = {
    input_tokens: 100,
    output_tokens: 30,
    input_details: { cache_read: 60, cache_write: 30, cache_write_1h: 30 },
  };
  const shapes = {
    "ours": [ours, ours],
    "OpenAI's chat": [{
      prompt_tokens: 100,
      completion_tokens: 30,
      prompt_tokens_details: { cached_tokens: 60 },
      completion_tokens_details: { reasoning_tokens: 20, accepted_prediction_tokens: 4 },
    }, ours],
    "OpenAI's responses": [{
      input_tokens: 100,
      output_tokens: 30,
      input_tokens_details: { cached_tokens: 60 },
      output_tokens_details: { reasoning_tokens: 20 },
    }, ours],
    "OpenAI's embeddings": [
      { prompt_tokens: 8, total_tokens: 8, queue_time: 0.2 },
      { input_tokens: 8, total_tokens: 8 },
    ],
    "xAI": [{
      prompt_tokens: 100,
      completion_tokens: 10,
      total_tokens: 130,
      prompt_tokens_details: { cached_tokens: 60 },
      completion_tokens_details: { reasoning_tokens: 20 },
    }, { ...ours, total_tokens: 130 }],
    "Gemini": [{
      promptTokenCount: 90,
      toolUsePromptTokenCount: 10,
      cachedContentTokenCount: 60,
      candidatesTokenCount: 10,
      thoughtsTokenCount: 20,
      promptTokensDetails: [{ modality: "TEXT", tokenCount: 40 }, {
        modality: "AUDIO",
        tokenCount: 50,
      }],
      cacheTokensDetails: [{ modality: "AUDIO", tokenCount: 45 }],
    }, { ...ours, input_details: { cache_read: 60, audio: 5 } }],
    "the AI SDK": [{
      inputTokens: 100,
      outputTokens: 30,
      inputTokenDetails: { noCacheTokens: 40, cacheReadTokens: 60, cacheWriteTokens: undefined },
      outputTokenDetails: { textTokens: 10, reasoningTokens: 20 },
      raw: { input_tokens: 40, cache_read_input_tokens: 60 },
    }, ours],
    "Anthropic": [{
      input_tokens: 10,
      output_tokens: 30,
      cache_read_input_tokens: 60,
      cache_creation_input_tokens: 30,
      cache_creation: { ephemeral_1h_input_tokens: 30 },
      server_tool_use: null,
      service_tier: "standard",
    }, anthropic],
    "Bedrock": [{
      inputTokens: 10,
      outputTokens: 30,
      cacheReadInputTokens: 60,
      cacheWriteInputTokens: 30,
      cacheDetails: [{ ttl: "1h", inputTokens: 30 }],
    }, anthropic],
    "a gateway to Anthropic": [
      { prompt_tokens: 100, completion_tokens: 30, cache_read_input_tokens: 60 },
      { input_tokens: 100, output_tokens: 30, input_details: { cache_read: 60 } },
    ],
  };
  for (const [name, [sent, read]] of Object.entries(shapes)) {
    expect([name, readUsage(sent), readUsage(read)]).toStrictEqual([name, read, read]);
  }
});

Deno.test("a step is charged for a provider's usage, whether it completes or fails", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a"), task("b")]);
  await (await world.steps.lease())
    .complete(1, { usage: { model, prompt_tokens: 100_000, completion_tokens: 100_000 } });
  expect((await run.read()).cost_usd).toBeCloseTo(0.3 + 1.5);
  await (await world.steps.lease()).fail("fatal", {}, {
    model,
    input_tokens: 100_000,
    cache_read_input_tokens: 50_000,
    cache_creation_input_tokens: 40_000,
  });
  expect((await run.read()).cost_usd).toBeCloseTo(1.8 + 0.3 + 0.015 + 0.15);
});

Deno.test("a usage that cannot be read loses no result, and is unpriced, not free", async () => {
  await using world = await createStepsWorld();
  const flow = { steps: [task("a"), task("b")], limits: { max_cost_usd: 9 } };
  for (
    const [usage, unread, costUsd] of [
      [{ model, eval_count: 500 }, "eval_count"],
      [{ model, usage: { input_tokens: 5 } }, "usage.input_tokens"],
      [{ model, input_tokens: "many" }, "input_tokens"],
      [{ model, input_tokens: 100_000, output_tokens: -1 }, "output_tokens", 0.3],
      [{ model, input_tokens: 100_000, generated_tokens: 7 }, "generated_tokens", 0.3],
      [500, "usage"],
    ]
  ) {
    const run = await world.steps.begin(flow);
    expect((await (await world.steps.lease()).complete("paid", { usage })).status).toBe(200);
    expect(await world.steps.claim()).toEqual([]);
    const { run: { error }, attempts: [attempt] } = await run.detail();
    expect(error).toContain("max_cost_usd cannot be kept");
    expect([attempt.output, attempt.usage.unread, attempt.cost_usd])
      .toEqual(["paid", [unread], costUsd]);
  }
});
