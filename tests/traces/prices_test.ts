import { expect } from "expect";
import { loadPriceBook } from "../../core/base/prices/price_book.ts";
import { Prices } from "../../core/base/prices/prices.ts";
import { fakeClock } from "../support/fake_clock.ts";
import { createFolder } from "../support/folder.ts";

const M = 1_000_000;

function pricesWith(text) {
  using folder = createFolder({ "book.json": text });
  return new Prices(loadPriceBook(folder.path("book.json")));
}

Deno.test("the book goes before the built-in prices, and names match loosely", async () => {
  const prices = pricesWith(`\uFEFF${
    JSON.stringify(
      {
        id: "ours",
        models: { "Own": { input: 1, output: 1 }, "claude-sonnet-4": { input: 9, output: 9 } },
        providers: { Acme: { own: { input: 2, output: 2 } } },
      },
      null,
      2,
    ).replaceAll("\n", "\r\n")
  }`);
  const cases = [
    ["OWN", undefined, 1],
    ["own", "acme", 2],
    ["vendor/own-2026-01-31", "other", 1],
    ["claude-sonnet-4-20250514", undefined, 9],
    ["openai/GPT-4o", "unheard-of", 2.5],
    ["constructor", undefined, undefined],
  ];
  for (const [model, provider, usd] of cases) {
    expect([model, (await prices.costOf({ model, provider, input_tokens: M }))?.total_cost])
      .toEqual([model, usd]);
  }
  expect(() => pricesWith('{"id":"x","models":{"m":{"input":"1","output":1}}}')).toThrow(
    "models.m.input",
  );
  expect(() => pricesWith('{"id":"x","models":{},"provider":{"acme":{}}}')).toThrow(
    "provider: must be named providers",
  );
});

Deno.test("cache and reasoning tokens bill at their own rates, once", async () => {
  const prices = pricesWith(
    '{"id":"x","models":{"thinker":{"input":1,"output":2,"reasoning":10}}}',
  );
  const usd = async (model, usage) => (await prices.costOf({ model, ...usage })).total_cost;
  expect(await usd("gpt-4o", { input_tokens: 3 * M, input_details: { cache_read: 2 * M } })).toBe(
    5,
  );
  expect(await usd("gpt-4o", { input_tokens: M, input_details: { cache_read: 2 * M } })).toBe(5);
  expect(
    await usd("gpt-4o", { input_tokens: 9 * M, input_details: { text: M, cache_write_5m: M } }),
  ).toBe(5);
  expect(
    await usd("claude-sonnet-4", {
      input_details: { cache_write: 2 * M, cache_write_5m: M, cache_write_1h: M },
    }),
  ).toBe(9.75);
  expect(await usd("gpt-4o", { output_details: { text: M } })).toBe(10);
  for (
    const usage of [{ model: "gpt-4o", total_tokens: M }, { model: "whisper-1", input_tokens: M }]
  ) {
    expect(await prices.costOf(usage)).toBeUndefined();
    expect((await prices.spendOf(usage)).costUsd).toBeGreaterThan(1);
  }
  const thinking = { output_tokens: 3 * M, output_details: { reasoning: M } };
  expect([await usd("gpt-4o", thinking), await usd("thinker", thinking)]).toEqual([30, 14]);
});

Deno.test("a built-in price follows the time of day", async () => {
  const clock = fakeClock(Date.UTC(2027, 0, 4, 9));
  const prices = new Prices(undefined, clock);
  const usd = async () =>
    (await prices.costOf({ model: "deepseek-chat", input_tokens: M })).total_cost;
  const atPeak = await usd();
  clock.advance(12 * 3_600_000);
  expect(await usd()).toBeLessThan(atPeak);
});

Deno.test("cached tokens count towards the rates of a long prompt", async () => {
  const outputUsd = async (usage) =>
    (await new Prices().costOf({ model: "gemini-2.5-pro", output_tokens: M, ...usage }))
      .output_cost;
  const input_details = { cache_read: 300_000 };
  expect(await outputUsd({ input_tokens: 10 })).toBe(10);
  expect(await outputUsd({ input_tokens: 300_010, input_details })).toBe(15);
  expect(await outputUsd({ input_tokens: 10, input_details })).toBe(15);
});

Deno.test("a model that no book has is priced as the newest of its family, and says so", async () => {
  const prices = pricesWith(
    '{"id":"x","models":{"acme-9":{"input":9,"output":9},"acme-10":{"input":7,"output":7}}}',
  );
  const cases = [
    ["claude-sonnet-5-6", "claude-sonnet-5-5", 2],
    ["claude-sonnet-5-6[1m]", "claude-sonnet-5-5", 2],
    ["us.anthropic.claude-sonnet-7-20280101-v1:0", "claude-sonnet-5-5", 2],
    ["openai/gpt-5.9-mini", "gpt-5.4-mini", 0.75],
    ["acme-11", "acme-10", 7],
    ["claude-sonnet-4-6[1m]", undefined, 3],
    ["claude-limerick-6", undefined, undefined],
    ["acme", undefined, undefined],
  ];
  for (const [model, pricedAs, usd] of cases) {
    const cost = await prices.costOf({ model, input_tokens: M });
    expect([model, cost?.priced_as, cost?.total_cost]).toEqual([model, pricedAs, usd]);
  }
});
