import { expect } from "expect";
import * as fc from "fast-check";
import { Prices } from "../../core/base/prices/prices.ts";
import { SpendTree } from "../../core/store/traces/spend_tree.ts";
import { moneyIn } from "../../ui/text/format.ts";
import { task } from "../support/steps.ts";
import { createLab, named, span, spanId } from "./lab.ts";

const gpt = (millions) => ({ model: "gpt-4o", input_tokens: millions * 1e6 });

Deno.test("a trace costs what its run was charged, whatever spans its steps send", async () => {
  await using lab = await createLab();
  await lab.steps.define("flow", [task("a"), task("b")]);
  const run = await lab.steps.start("flow");
  const callUnder = (lease, number, usage) =>
    lab.ingest(span(1, number, { trace_id: lease.trace_id, parent_span_id: lease.span_id, usage }));
  const first = await lab.steps.lease();
  await callUnder(first, 2, gpt(1));
  expect((await lab.traceOf(run)).trace.cost.total_cost).toBe(2.5);
  await first.complete("done", { usage: gpt(2) });
  const second = await lab.steps.lease();
  await second.complete("done", { usage: gpt(4) });
  await lab.traceOf(run);
  await lab.restart();
  await callUnder(second, 3, gpt(4));

  expect((await run.read()).cost_usd).toBe(15);
  const { trace } = await lab.traceOf(run);
  expect(trace).toMatchObject({ cost: { total_cost: 15 }, usage: { input_tokens: 6e6 } });
  expect((await lab.list({ min_cost: 15 })).traces).toEqual([trace]);
});

Deno.test("what a step reports after its run was cancelled reaches the trace", async () => {
  await using lab = await createLab();
  const run = await lab.steps.begin([task("a")]);
  const lease = await lab.steps.lease();
  await run.cancel();
  expect((await lab.traceOf(run)).trace.cost).toBeUndefined();
  await lease.complete("late", { usage: gpt(2) });
  expect((await run.read()).cost_usd).toBe(5);
  const detail = await lab.traceOf(run);
  expect(detail.trace.cost.total_cost).toBe(5);
  expect(named(detail, "flow").attributes.cost_usd).toBe(5);
});

Deno.test("a trace's sum is the same in any order of arrival, and after any replacement", () => {
  const Sent = fc.record({
    id: fc.nat(7),
    parent: fc.nat(7),
    kind: fc.constantFrom("generic", "agent_run", "workflow_step"),
    usd: fc.option(fc.integer({ min: 1, max: 9 }), { nil: undefined }),
  });
  const parentOf = ({ id, parent }) => parent < id ? parent : undefined;
  const headOf = (sent) => ({
    kind: sent.kind,
    parent_span_id: parentOf(sent)?.toString(),
    ...sent.kind === "workflow_step"
      ? { attributes: { step_key: "k", attempt: 1, cost_usd: sent.usd } }
      : { cost: sent.usd && { currency: "USD", total_cost: sent.usd, is_estimated: false } },
  });
  fc.assert(fc.property(fc.array(Sent, { maxLength: 20, size: "max" }), (arrivals) => {
    const [totals, stored, below] = [{}, new Map(), new Map()];
    for (const sent of arrivals) {
      const tree = new SpendTree(totals, {
        headOf: (id) => stored.has(+id) ? headOf(stored.get(+id)) : undefined,
        spendBelow: (id) => below.get(id),
      });
      tree.put(`${sent.id}`, headOf(sent), stored.has(sent.id) && headOf(stored.get(sent.id)));
      stored.set(sent.id, sent);
      for (const [id, spend] of tree.changedBelow()) below.set(id, spend);
    }
    const spans = [...stored.values()];
    const sum = (some) => some.reduce((total, one) => total + counted(one), 0);
    function counted({ id, kind, usd }) {
      const under = sum(spans.filter((one) => parentOf(one) === id));
      if (kind === "workflow_step") return usd ?? under;
      return kind === "agent_run" ? Math.max(usd ?? 0, under) : (usd ?? 0) + under;
    }
    expect(totals.total_cost ?? 0).toBe(sum(spans.filter((one) => !stored.has(parentOf(one)))));
  }));
});

Deno.test("spans that are each other's parents count once, and euros are no dollars", async () => {
  await using lab = await createLab();
  await lab.ingest(
    span(1, 2, { parent_span_id: spanId(3), cost: { total_cost: 1 } }),
    span(1, 3, { parent_span_id: spanId(2), cost: { currency: "usd", total_cost: 2 } }),
    span(1, 4, { cost: { currency: "EUR", total_cost: 40 } }),
  );
  expect((await lab.trace(1)).trace.cost).toMatchObject({ currency: "USD", total_cost: 3 });
  expect([moneyIn("EUR", 40.5), moneyIn("USD", 3)]).toEqual(["40.5 EUR", "$3.00"]);
});

Deno.test("image and audio tokens bill at their own rates, or else as text", async () => {
  const rates = { input: 1, output: 2 };
  const models = new Map([["plain", rates], ["rich", {
    ...rates,
    input_audio: 8,
    output_image: 9,
  }]]);
  const prices = new Prices({ id: "ours", models });
  const usdOf = async (model, usage) => (await prices.costOf({ model, ...usage })).total_cost;
  const parts = {
    input_details: { text: 1e6, audio: 1e6, image: 1e6 },
    output_details: { text: 1e6, image: 1e6 },
  };
  expect(await usdOf("plain", parts)).toBe(3 + 4);
  expect(await usdOf("rich", parts)).toBe(10 + 11);
  expect(await usdOf("rich", { input_tokens: 3e6, input_details: { audio: 1e6 } })).toBe(10);
  const spoken = { input_tokens: 1e6, input_details: { audio: 1e6 } };
  expect(await usdOf("gemini-2.5-flash", spoken)).toBe(1);
  expect(await usdOf("gpt-image-1", { output_tokens: 1e6 })).toBe(40);
});
