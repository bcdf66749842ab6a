import { gzipSync } from "node:zlib";
import { expect } from "expect";
import { at, createLab, span, spanId, traceId } from "./lab.ts";

Deno.test("a bad item is rejected alone, and what is unknown fails nothing", async () => {
  await using lab = await createLab();
  const batch = {
    spans: [
      span(1, 1, { kind: "my_kind", novel: true, start_time: "2027-01-01T01:00:01.000123+01:00" }),
      span(1, 2, { trace_id: "abc" }),
      null,
      span(1, 3, { end_time: at(0) }),
    ],
    scores: [{ trace_id: traceId(1), scorer_id: "s", value: 1 }, { value: 1 }],
    logs: [{ any: "thing" }],
  };
  const zipped = new Uint8Array(gzipSync(JSON.stringify(batch)));
  const { body } = await lab.post("/v1/ingest", zipped, { "content-encoding": "gzip" });
  expect(body).toMatchObject({ accepted: 2, rejected: 5, duplicate: 0 });
  expect(body.errors.map(({ signal, index }) => `${signal} ${index}`))
    .toEqual(["spans 1", "spans 2", "spans 3", "scores 1", "logs 0"]);
  expect(body.errors[0].message).toBe("trace_id: must be 32 hex digits");
  expect((await lab.trace(1)).spans).toEqual([{
    trace_id: traceId(1),
    span_id: spanId(1),
    name: "span 1",
    kind: "my_kind",
    status: "ok",
    start_time: "2027-01-01T00:00:01.000123Z",
    end_time: at(2),
    duration_ns: 999_877_000,
    correlation: { project: "default" },
    is_root: true,
    is_event: false,
    received_at: new Date(lab.clock.nowMs()).toISOString(),
  }]);
  expect((await lab.post("/v1/ingest", { spans: Array(10_001).fill(0) })).status).toBe(413);
});

Deno.test("a project that the store would give back changed is rejected", async () => {
  await using lab = await createLab();
  for (const project of ["a\0b", "a\ud800"]) {
    const score = { project, trace_id: traceId(1), scorer_id: "s", value: 1 };
    const batch = { spans: [span(1, 1, { correlation: { project } })], scores: [score] };
    expect((await lab.post("/v1/ingest", batch)).body).toMatchObject({ accepted: 0, rejected: 2 });
  }
  expect(await lab.daemon.tracing.projects()).toEqual([]);
});

Deno.test("a repeated ingest_key stores nothing, also after a restart", async () => {
  await using lab = await createLab();
  const send = async (spans, project) =>
    (await lab.post("/v1/ingest", { spans, ingest_key: "k", project })).body;
  await send([span(1, 1)]);
  await lab.restart();
  expect(await send([span(2, 1), span(2, 2)])).toEqual({ accepted: 0, rejected: 0, duplicate: 2 });
  expect(await lab.found()).toEqual([1]);
  expect((await send([span(2, 1)], "other")).accepted).toBe(1);
});

Deno.test("a key writes and reads only its projects' traces", async () => {
  const keys = [{ key: "a", scopes: ["ingest", "read"], projects: ["one"] }];
  await using lab = await createLab({ keys });
  const key = { "x-mcpd-key": "a" };
  const spans = [span(1, 1), span(2, 1, { correlation: { project: "two" } })];
  expect((await lab.post("/v1/ingest", { spans }, key)).body)
    .toMatchObject({ accepted: 1, rejected: 1 });
  expect((await lab.post("/v1/ingest", { spans, project: "two" }, key)).status).toBe(403);
  expect((await lab.get("/v1/api/traces?project=two", key)).status).toBe(403);
  expect((await lab.post("/v1/api/scores", {}, key)).status).toBe(403);
  expect(await lab.daemon.tracing.projects()).toEqual(["one"]);
});

Deno.test("a span replaces its earlier self, but an open one never a closed one", async () => {
  await using lab = await createLab();
  const open = span(1, 1, { status: "unset", end_time: null, input: "before" });
  await lab.ingest(open);
  await lab.ingest(span(1, 1, { status: "error", usage: { input_tokens: 9 }, output: "wrong" }));
  await lab.ingest(span(1, 1, { output: "stale" }), span(1, 1, { output: "right" }), open);
  const { trace, spans } = await lab.trace(1);
  expect(spans.map(({ output }) => output)).toEqual(["right"]);
  expect(trace).toMatchObject({ status: "ok", span_count: 1, error_count: 0 });
  expect(trace.usage).toBeUndefined();
  expect(await Promise.all(["before", "wrong", "stale", "right"].map((q) => lab.found({ q }))))
    .toEqual([[], [], [], [1]]);
});

Deno.test("a trace is named by its root and sums its spans' usage and cost", async () => {
  await using lab = await createLab();
  expect((await lab.trace(5)).error).toBe("not_found");
  const usage = { input_tokens: 1_000_000, output_tokens: 100_000 };
  const call = (number, more) =>
    span(5, number, { kind: "model_generation", usage, start_time: at(5 + number / 10), ...more });
  await lab.ingest(
    call(4, { model: "no-such-model", status: "error" }),
    call(3, { model: "gpt-4o", cost: { currency: "USD", total_cost: 1 } }),
    call(2, { model: "gpt-4o" }),
  );
  expect((await lab.trace(5)).trace).toMatchObject({ name: "span 2", is_complete: false });
  await lab.ingest(span(5, 1, { name: "root", tags: ["t"], correlation: { session_id: "s" } }));
  const { trace, spans } = await lab.trace(5);
  expect(spans.map(({ cost }) => cost?.total_cost)).toEqual([undefined, 3.5, 1, undefined]);
  expect(trace).toMatchObject({
    name: "root",
    status: "error",
    tags: ["t"],
    correlation: { session_id: "s" },
    duration_ns: 1e9,
    span_count: 4,
    error_count: 1,
    model_count: 3,
    usage: { input_tokens: 3_000_000, total_tokens: 3_300_000 },
    cost: { total_cost: 4.5, is_estimated: true },
    is_complete: true,
  });
});

Deno.test("sampling keeps whole traces by their id, and leaves runs alone", async () => {
  await using lab = await createLab({ tracing: { sample: 0.5 } });
  const [kept, dropped] = ["7fffffffffffffff", "8000000000000000"].map((end) =>
    "f".repeat(16) + end
  );
  const spans = [kept, dropped].flatMap((id) => [1, 2].map((n) => span(1, n, { trace_id: id })));
  expect((await lab.ingest(...spans)).accepted).toBe(4);
  expect((await lab.list()).traces).toMatchObject([{ trace_id: kept, span_count: 2 }]);

  await lab.restart({ tracing: { sample: 0 } });
  const run = await lab.steps.begin([]);
  expect(await run.kinds()).toBe("run_started run_ended");
  await lab.restart({ tracing: {} });
  expect((await lab.traceOf(run)).error).toBe("not_found");
});
