import { expect } from "expect";
import { at, createLab, span, spanId, traceId } from "./lab.ts";

async function everyPage(lab, query) {
  const numbers = [];
  for (let cursor = ""; cursor !== undefined;) {
    const { traces, page } = await lab.list({ ...query, cursor });
    numbers.push(...traces.map(({ trace_id }) => parseInt(trace_id, 16)));
    cursor = page.next_cursor;
  }
  return numbers;
}

Deno.test("the list filters, sorts and pages", async () => {
  await using lab = await createLab();
  const cost = (total_cost) => ({ total_cost });
  await lab.ingest(
    span(2, 1, { kind: "agent_run", cost: cost(3), correlation: { session_id: "s" } }),
    span(1, 1, {
      name: "slow",
      end_time: at(99),
      correlation: { user_id: "u1" },
      cost: cost(1e-7),
    }),
    span(3, 1),
    span(3, 2, { status: "error", model: "m", usage: { total_tokens: 5 } }),
    span(4, 1, { correlation: { project: "other" } }),
  );
  await lab.post("/v1/api/scores", { trace_id: traceId(1), scorer_id: "a", value: 0.2 });
  await lab.post("/v1/api/scores", { trace_id: traceId(2), scorer_id: "b", value: 0.9 });
  for (
    const [query, numbers] of [
      [{}, [3, 2, 1]],
      [{ project: "other" }, [4]],
      [{ order: "asc" }, [1, 2, 3]],
      [{ status: "error" }, [3]],
      [{ status: "ok" }, [2, 1]],
      [{ kind: "agent_run" }, [2]],
      [{ name: "slow" }, [1]],
      [{ model: "m" }, [3]],
      [{ session_id: "s" }, [2]],
      [{ user_id: "u1" }, [1]],
      [{ from: at(2), to: at(2.5) }, [2]],
      [{ min_cost: 1 }, [2]],
      [{ has_score: true }, [2, 1]],
      [{ has_score: false }, [3]],
      [{ has_score: "b" }, [2]],
      [{ score_below: 0.5 }, [1]],
      [{ sort: "duration" }, [1, 3, 2]],
      [{ sort: "cost" }, [2, 1, 3]],
      [{ sort: "tokens" }, [3, 1, 2]],
    ]
  ) expect([query, await everyPage(lab, { ...query, limit: 1 })]).toEqual([query, numbers]);
  for (const field of ["status", "from", "min_cost", "sort", "cursor"]) {
    expect(await lab.list({ [field]: "?" })).toMatchObject({ error: "bad_parameter", field });
  }
});

Deno.test("search takes words, in any span of a trace, and never syntax", async () => {
  await using lab = await createLab();
  await lab.ingest(
    span(1, 1, { name: "Refund", input: { note: "first\nİzmir order-17 NOT" } }),
    span(1, 2, { output: ["Straße", 4711], attributes: { hidden: "attribute" } }),
    span(2, 1, { name: "refund", input: { password: "hunter2", text: "17 order" } }),
  );
  for (
    const [q, numbers] of [
      ["REFUND", [2, 1]],
      ["refund straße 4711", [1]],
      ["izmir", [1]],
      ["order-17", [1]],
      ["order 17", [2, 1]],
      ["refund NOT", [1]],
      ['"refund', [2, 1]],
      ["(refund)\0", [2, 1]],
      ["re*", []],
      ["text:refund", []],
      ['" * ^', []],
      ["hunter2", []],
      ["attribute", []],
    ]
  ) expect([q, await lab.found({ q })]).toEqual([q, numbers]);
});

Deno.test("search finds errors, models, ids, beginnings, and text without spaces", async () => {
  await using lab = await createLab();
  const failure = { status: "error", error: { kind: "RateLimit", message: "quota\nexhausted" } };
  await lab.ingest(
    span(0xabcdef1, 1, { input: "请处理这个订单17的退款申请。", ...failure }),
    span(2, 0xfeed, { model: "claude-sonnet-4", correlation: { session_id: "chat-881" } }),
    span(3, 1, { input: "Élégant 款退", output: "注文をキャンセルしました" }),
  );
  for (
    const [numbers, ...searches] of [
      [[0xabcdef1], "exhausted", "ratelimit", "exhau QUO", traceId(0xabcdef1), "bcdef1"],
      [[0xabcdef1], "退款", "退款申请", "订单17", "17的退", "请", "申请。"],
      [[2], "sonnet", "claude-son", "claude-sonnet-4", "chat-881", spanId(0xfeed)],
      [[3], "ELEG", "キャンセル", "注文"],
      [[0xabcdef1, 3], "款"],
      [[], "退申", "hausted", "claude-sonnet-5", "sonnet-claude", "ex", "default"],
    ]
  ) for (const q of searches) expect([q, await lab.found({ q })]).toEqual([q, numbers]);
});

Deno.test("a trace counts its open spans, so that one with no root is seen to have ended", async () => {
  await using lab = await createLab();
  await lab.ingest(span(1, 2), span(1, 3, { status: "unset", end_time: null }));
  expect((await lab.trace(1)).trace).toMatchObject({ open_span_count: 1, is_complete: false });
  await lab.ingest(span(1, 3));
  expect((await lab.trace(1)).trace).toMatchObject({ open_span_count: 0, is_complete: false });
});

Deno.test("search finds the same in any order, however common the word", async () => {
  await using lab = await createLab();
  const all = Array.from({ length: 2600 }, (_, index) => index + 1);
  // They arrive roughly by time, and a few of the newest arrive first.
  const arriving = all.toSorted((a, b) => (a % 1300) - (b % 1300));
  const wordsOf = (n) => `every item${n} ${n % 3 ? "" : "third"} ${n % 100 ? "" : "hundredth"}`;
  await lab.ingest(...arriving.map((n) => span(n, 1, { input: wordsOf(n) })));
  for (
    const [q, step] of [["every", 1], ["item", 1], ["item thi", 3], ["third", 3], [
      "hundredth third every",
      300,
    ]]
  ) {
    const numbers = all.filter((n) => n % step === 0);
    expect(await everyPage(lab, { q, limit: 500, order: "asc" })).toEqual(numbers);
    expect(await everyPage(lab, { q, limit: 500 })).toEqual(numbers.toReversed());
    expect(await lab.found({ q, limit: 3 })).toEqual(numbers.toReversed().slice(0, 3));
  }
});
