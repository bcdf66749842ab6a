// What a turn is charged while its CLI has reported nothing, and once it has.

import { expect } from "expect";
import { Transcript } from "../../core/worker/agents/claude/transcript.ts";
import { createPiBackend } from "../../core/worker/agents/pi/pi.ts";
import { Prices } from "../../core/base/prices/prices.ts";
import { REQUEST_COST_USD, startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { openWorkshop } from "./workshop.ts";

const M = 1_000_000;
/** $2 and $10 for a million tokens in and out. */
const MODEL = "claude-sonnet-5-5";

const stream = (event) => ({ type: "stream_event", event });
const start = (id, usage, model = MODEL) =>
  stream({ type: "message_start", message: { id, model, usage } });
const request = (id, model) => [
  start(id, { input_tokens: M, output_tokens: 1 }, model),
  stream({ type: "message_delta", usage: { output_tokens: M / 10 } }),
];
const result = (totalUsd, ownUsd) => ({
  type: "result",
  total_cost_usd: totalUsd,
  model_usage_since_last_result: ownUsd && { [MODEL]: { costUSD: ownUsd } },
});

function readingOf(messages, conversation) {
  const history = conversation ? { kind: "continue", conversation } : { kind: "fresh" };
  const transcript = new Transcript({ history }, new Prices());
  transcript.read({ type: "system", subtype: "init", session_id: "c1", model: MODEL });
  for (const message of messages) transcript.read(message);
  return transcript.meter.reading();
}

Deno.test("Claude Code's requests are estimated until its total corrects them, up or down", async () => {
  const two = [...request("a"), ...request("b")];
  expect(await readingOf(two)).toMatchObject({
    costUsd: 6,
    isCostEstimated: true,
    pricedAs: undefined,
    usage: { inputTokens: 2 * M, outputTokens: M / 5 },
  });
  for (const usd of [5, 7]) {
    const { costUsd, isCostEstimated } = await readingOf([...two, result(usd, usd)]);
    expect([costUsd, isCostEstimated]).toEqual([usd, undefined]);
  }
  expect((await readingOf([...two, result(5, 5), ...request("c")])).costUsd).toBe(8);
  expect(await readingOf(request("a", "claude-sonnet-9")))
    .toMatchObject({ costUsd: 3, pricedAs: MODEL });
  expect((await readingOf(request("a", "behind-a-gateway"))).pricedAs).toMatch(/^claude-opus/);
});

Deno.test("an estimate counts the cache, a reply that was cut off, and sub-agents", async () => {
  const cached = start("a", {
    cache_read_input_tokens: M,
    cache_creation_input_tokens: 2 * M,
    cache_creation: { ephemeral_1h_input_tokens: M },
  });
  expect((await readingOf([cached])).costUsd).toBe(0.1 + 2.5 + 4);
  const writing = stream({ type: "content_block_delta", delta: { thinking: "x".repeat(400_000) } });
  expect((await readingOf([start("a", {}), writing])).costUsd).toBe(1);

  const usage = { input_tokens: M };
  const block = {
    type: "assistant",
    parent_tool_use_id: "t",
    message: { id: "sub", usage, content: [] },
  };
  const back = { type: "user", message: { content: [] }, tool_use_result: { agentId: "x", usage } };
  expect((await readingOf([block, block, back])).costUsd).toBe(4);
});

Deno.test("killed turns are charged once, whether or not the CLI's next total remembers them", async () => {
  const first = await readingOf(request("a"));
  const second = await readingOf(request("b"), first.conversation);
  expect([first.costUsd, second.costUsd]).toEqual([3, 3]);

  const costAfter = async (ending) =>
    (await readingOf([...request("c"), ending], second.conversation)).costUsd;
  expect(await costAfter(result(9, 3))).toBe(3);
  expect(await costAfter(result(3, 3))).toBe(3);
  expect(await costAfter(result(3))).toBe(3);
  // The estimates had missed a dollar.
  expect(await costAfter(result(10, 3))).toBe(4);
});

Deno.test("pi is charged for a tool's sub-agent and for cache warming", async () => {
  await using model = startMockModel(({ followsToolCall }) =>
    followsToolCall ? "Done." : { tool: "delegate", input: {} }
  );
  await using shop = await openWorkshop((dir) => piEnv(model, `${dir}/home`));
  Deno.writeTextFileSync(
    shop.path("delegate.js"),
    `const usage = (total) => ({
      input: 7, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 7,
      cost: { input: total, output: 0, cacheRead: 0, cacheWrite: 0, total },
    });
    export default (pi) => pi.registerTool({
      name: "delegate", label: "delegate", description: "Asks another model",
      parameters: { type: "object", properties: {} },
      async execute() {
        pi.appendUsage({ kind: "cache_warm", provider: "mock", model: "m", usage: usage(0.25) });
        return { content: [{ type: "text", text: "ok" }], details: {}, usage: usage(2) };
      },
    });`,
  );
  const turn = {
    ...shop.context,
    prompt: "work",
    history: { kind: "fresh" },
    skipPermissions: true,
    options: { extensions: ["./delegate.js"] },
  };

  expect(await createPiBackend(shop.clock).runTurn(await shop.supervisor.reserve(), turn, () => {}))
    .toMatchObject({
      kind: "answered",
      costUsd: expect.closeTo(2.25 + 2 * REQUEST_COST_USD, 8),
      usage: { inputTokens: 2014 },
    });
});
