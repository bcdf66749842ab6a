// Real instrumentations call the mock model, and export their spans to a daemon.

import { createAnthropic } from "@ai-sdk/anthropic";
import { LegacyOpenTelemetry, OpenTelemetry } from "@ai-sdk/otel";
import * as anthropicSdk from "@anthropic-ai/sdk";
import { AnthropicInstrumentation as OpenInference } from "@arizeai/openinference-instrumentation-anthropic";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { AnthropicInstrumentation as OpenLLMetry } from "@traceloop/instrumentation-anthropic";
import { jsonSchema, stepCountIs, streamText } from "ai";
import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { REQUEST_COST_USD, startMockModel } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { createLab, named } from "./lab.ts";

const MODEL = "claude-sonnet-4-20250514";
/** More plain input than cached, so that the counts alone do not say whether they overlap. */
const CACHE = { cache_read_input_tokens: 500, cache_creation_input_tokens: 200 };
/** At $3 for a million of input, $0.30 read, $3.75 written and $15 of output. */
const REQUEST_USD = 0.0054;

/** The one trace that `call` makes. */
async function traceOf(call) {
  await using lab = await createLab();
  await using model = startMockModel(
    ({ body, followsToolCall }) =>
      body.tools && !followsToolCall ? { tool: "look", input: {} } : "Done",
    CACHE,
  );
  const exporter = new OTLPTraceExporter({ url: `${lab.url}/v1/traces` });
  const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
  await call(model.url, provider);
  await provider.shutdown();
  const { traces } = await lab.list({});
  expect(traces).toHaveLength(1);
  return traces[0];
}

function expectRequests(trace, count) {
  expect(trace).toMatchObject({
    cost: { total_cost: count * REQUEST_USD },
    usage: {
      input_tokens: count * 1700,
      output_tokens: count * 100,
      input_details: { cache_read: count * 500, cache_write: count * 200 },
    },
  });
}

for (
  const [spans, Integration] of [["spans", OpenTelemetry], ["legacy spans", LegacyOpenTelemetry]]
) {
  Deno.test(`the Vercel AI SDK's ${spans} count each token once`, async () => {
    const trace = await traceOf((url, provider) =>
      streamText({
        model: createAnthropic({ baseURL: `${url}/v1`, apiKey: "dummy" })(MODEL),
        prompt: "Look",
        tools: { look: { inputSchema: jsonSchema({ type: "object" }), execute: () => "seen" } },
        stopWhen: stepCountIs(2),
        telemetry: { integrations: [new Integration({ tracer: provider.getTracer("ai") })] },
      }).consumeStream()
    );
    expectRequests(trace, 2);
    expect(trace).toMatchObject({ model_count: 2, tool_count: 1 });
  });
}

for (const [name, Instrumentation] of Object.entries({ OpenInference, OpenLLMetry })) {
  Deno.test(`${name}'s spans count each token once`, async () => {
    const { prototype } = anthropicSdk.Anthropic.Messages;
    const { create } = prototype;
    using undo = new DisposableStack();
    undo.defer(() => void Object.defineProperty(prototype, "create", { value: create }));
    const trace = await traceOf(async (baseURL, provider) => {
      const instrumentation = new Instrumentation({
        enabled: false,
        instrumentationConfig: { enabled: false },
        tracerProvider: provider,
      });
      instrumentation.setTracerProvider(provider);
      instrumentation.manuallyInstrument(anthropicSdk);
      const client = new anthropicSdk.Anthropic({ baseURL, apiKey: "dummy" });
      const messages = [{ role: "user", content: "Hello" }];
      const request = { model: MODEL, max_tokens: 200, messages, stream: true };
      await Array.fromAsync(await client.messages.create(request));
    });
    expectRequests(trace, 1);
  });
}

Deno.test("Claude Code's own spans, under a run's turn, count each token once", async () => {
  await using model = startMockModel(() => "<result>done</result>", CACHE);
  using home = createFolder();
  await using project = createProject({
    "flow/START.md": "Think",
    "flow/workflow.yaml": "name: Flow",
    ".raymond/config.toml": `[raymond]\nmodel = "sonnet"\ndangerously_skip_permissions = false\n`,
  }, {
    ...await claudeEnv(model, home.dir),
    CLAUDE_CODE_ENABLE_TELEMETRY: "1",
    CLAUDE_CODE_ENHANCED_TELEMETRY_BETA: "1",
    OTEL_TRACES_EXPORTER: "otlp",
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf",
  });
  const daemon = await project.serve(["--root", "."]);
  const environment = { OTEL_EXPORTER_OTLP_ENDPOINT: daemon.url };
  const { body } = await daemon.post("/runs", { workflow_id: "flow", environment });
  const run = await stepsClient(daemon).run(body).ended();
  const { trace, spans } = (await daemon.get(`/v1/api/traces/${run.trace_id}`)).body;

  const usage = { input_tokens: 1700, input_details: { cache_read: 500, cache_write: 200 } };
  const priced = { usage, cost: { total_cost: run.cost_usd } };
  expect(run).toMatchObject({ status: "succeeded", output: "done" });
  expect(run.cost_usd).toBeGreaterThan(REQUEST_COST_USD);
  expect(named({ spans }, "claude_code.llm_request")).toMatchObject(priced);
  expect(trace).toMatchObject(priced);
});
