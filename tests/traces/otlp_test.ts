import { context, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtoExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect } from "expect";
import { tracingOptions } from "../../cli/commands/serve_flags.ts";
import { toKeyValues } from "../../core/traces/otlp/attributes.ts";
import { createFolder } from "../support/folder.ts";
import { serveOnLoopback } from "../support/loopback.ts";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createLab, named, span, spanId, traceId } from "./lab.ts";

for (const [encoding, Exporter] of [["JSON", JsonExporter], ["protobuf", ProtoExporter]]) {
  Deno.test(`the OpenTelemetry SDK exports in ${encoding}`, async () => {
    await using lab = await createLab();
    const provider = new BasicTracerProvider({
      resource: resourceFromAttributes({ "service.name": "shop", "mcpd.project": "sales" }),
      spanProcessors: [new BatchSpanProcessor(new Exporter({ url: `${lab.url}/v1/traces` }))],
    });
    const tracer = provider.getTracer("test");
    const root = tracer.startSpan("agent", {
      attributes: { "gen_ai.operation.name": "invoke_agent" },
    });
    const child = (name, attributes) =>
      tracer.startSpan(name, { attributes }, trace.setSpan(context.active(), root));
    child("chat", {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": "gpt-4o",
      "gen_ai.system": "openai",
      "gen_ai.usage.input_tokens": 2_000_000,
      "gen_ai.usage.cache_read_input_tokens": 1_000_000,
      "input.value": '{"password":"planted"}',
      "gen_ai.completion": "Merhaba",
      "user.id": "planted",
      "session.id": "s",
      "list": [1.5, 2],
      "flag": false,
    }).end();
    const tool = child("look", { "mcpd.span.kind": "retrieval", "llm.token_count.prompt": 4 });
    tool.recordException(new TypeError("no such order"));
    tool.setStatus({ code: SpanStatusCode.ERROR }).end();
    root.end();
    await provider.forceFlush();
    await provider.shutdown();

    const detail = await lab.trace(root.spanContext().traceId, "?project=sales");
    expect(named(detail, "chat")).toMatchObject({
      parent_span_id: root.spanContext().spanId,
      kind: "model_generation",
      status: "ok",
      model: "gpt-4o",
      provider: "openai",
      cost: { total_cost: 3.75 },
      input: { password: "[redacted]" },
      output: "Merhaba",
      attributes: { list: [1.5, 2], flag: false },
    });
    expect(named(detail, "look")).toMatchObject({
      kind: "retrieval",
      status: "error",
      usage: { input_tokens: 4 },
      error: { message: "no such order", kind: "TypeError" },
    });
    expect(detail.trace).toMatchObject({
      kind: "agent_run",
      correlation: { project: "sales", service_name: "shop", session_id: "s" },
    });
    expect(JSON.stringify(detail)).not.toContain("planted");
  });
}

Deno.test("a bad span is rejected alone, and a bad body is answered in kind", async () => {
  await using lab = await createLab();
  const good = { traceId: traceId(1), spanId: spanId(1), name: "a", startTimeUnixNano: "1000" };
  const spans = [good, { ...good, spanId: "x" }, { ...good, startTimeUnixNano: {} }, 5];
  const { body } = await lab.post("/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans }] }] });
  expect(body.partialSuccess)
    .toEqual({ rejectedSpans: "3", errorMessage: "span 1: span_id: must be 16 hex digits" });
  const others = [{ resourceSpans: 1 }, { resource_spans: [] }, { spans: [span(1, 1)] }, {}];
  const replies = await Promise.all(others.map((other) => lab.post("/v1/traces", other)));
  expect(replies.map(({ status }) => status)).toEqual([400, 400, 400, 200]);

  const headers = { "content-type": "application/x-protobuf" };
  const refused = await lab.post("/v1/traces", new Uint8Array([10, 99, 1]), headers);
  expect([refused.status, refused.headers.get("content-type")]).toEqual([
    400,
    headers["content-type"],
  ]);
  const emptyGroups = new Uint8Array(4_100_000).map((_, index) => index % 2 ? 0 : 10);
  expect((await lab.post("/v1/traces", emptyGroups, headers)).status).toBe(413);
});

Deno.test("the newer and the older names of tokens and payloads are read", async () => {
  await using lab = await createLab();
  const sent = (number, attributes) => ({
    traceId: traceId(1),
    spanId: spanId(number),
    name: "chat",
    startTimeUnixNano: `${number}000`,
    attributes: toKeyValues({ "gen_ai.request.model": "gpt-4o", ...attributes }),
  });
  const spans = [
    sent(1, {
      "gen_ai.usage.input_tokens": 2_000_000,
      "gen_ai.usage.cache_read.input_tokens": 1_000_000,
      "gen_ai.input.messages": '[{"role":"user"}]',
      "gen_ai.tool.call.result": "found",
    }),
    sent(2, {
      "gen_ai.usage.prompt_tokens": 1_000_000,
      "gen_ai.usage.completion_tokens": 1_000_000,
      "input.value": "first",
      "gen_ai.prompt": "second",
      "user.id": "planted",
      "enduser.id": "planted too",
    }),
  ];
  await lab.post("/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans }] }] });
  const detail = await lab.trace(1);
  expect(detail.spans).toMatchObject([
    { cost: { total_cost: 3.75 }, input: [{ role: "user" }], output: "found" },
    { cost: { total_cost: 12.5 }, input: "first", attributes: { "gen_ai.prompt": "second" } },
  ]);
  expect(JSON.stringify(detail)).not.toContain("planted");
});

Deno.test("the log says why a collector cannot be reached, and keeps its URL's key", async () => {
  await using collector = serveOnLoopback(() => new Response());
  const url = `https://127.0.0.1:${collector.addr.port}/hush/v1/traces`;
  await using lab = await createLab({ tracing: { forward: { url, headers: [] } } });
  await lab.ingest(span(1, 1));
  const { message } = await until(() => lab.logged.find(({ level }) => level === "error"));
  expect(message).toMatch(/^Cannot forward spans to https:.*Connect/);
  expect(message).not.toContain("hush");
});

Deno.test("what one daemon forwards, a second reads back", async () => {
  await using second = await createLab({ keys: [{ key: "k", scopes: ["admin"] }] });
  const forward = { url: `${second.url}/v1/traces`, headers: [["x-mcpd-key", "k"]] };
  await using first = await createLab({ tracing: { forward } });
  await first.steps.define("flow", [task("a")]);
  const correlation = { user_id: "u", release: "r1" };
  const run = await first.steps.start("flow", { input: { secret: 1, n: [null] }, correlation });
  const lease = await first.steps.lease();
  await first.ingest(span(1, 2, {
    trace_id: lease.trace_id,
    model: "gpt-4o",
    usage: { input_tokens: 10 },
    tags: ["t"],
    attributes: { deep: { list: [1, "ü", 0.5, true] } },
    output: 0,
  }));
  await lease.fail("fatal");
  const sent = await first.traceOf(run);
  const copy = await until(async () => {
    const { body } = await second.get(`/v1/api/traces/${lease.trace_id}`, { "x-mcpd-key": "k" });
    return body.spans?.length === 3 && body;
  });
  expect(copy).toMatchObject(sent);
});

Deno.test("a dead endpoint fails nothing, and gets what was not erased when it is back", async () => {
  const received = [];
  let status = 503;
  await using collector = serveOnLoopback(async (request) => {
    received.push({ status, text: await request.text() });
    return new Response(null, { status });
  });
  const forward = { url: `${collector.url}/v1/traces`, headers: [] };
  await using lab = await createLab({ tracing: { forward } });
  expect((await lab.ingest(span(1, 1, { name: "erased" }), span(2, 1, { name: "kept" }))).accepted)
    .toBe(2);
  await until(() => lab.logged.some(({ message }) => message.includes("answered 503")));
  await lab.daemon.tracing.deleteTraces({ project: "default" }, [traceId(1)]);
  status = 200;
  lab.clock.advance(1000);
  const { text } = await until(() => received.find((one) => one.status === 200));
  expect([text.includes("kept"), text.includes("erased"), received.length]).toEqual([
    true,
    false,
    2,
  ]);
});

Deno.test("secrets come from flags or keys.toml, and a bad header is not echoed", () => {
  using folder = createFolder({ "keys.toml": 'redact_key = "k"\nforward_headers = ["A: b: c"]' });
  const options = (flags) =>
    tracingOptions(
      { homeDir: folder.dir },
      { serve: { forward_endpoint: "http://c/otlp/" } },
      flags,
    );
  expect(options({})).toMatchObject({
    redactKey: "k",
    forward: { url: "http://c/otlp/v1/traces", headers: [["A", "b: c"]] },
  });
  expect(() => options({ "forward-header": ["hush"] })).toThrow(/^Forward header 1 is not "Name/);
});
