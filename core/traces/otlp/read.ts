// OTLP's spans as native ones, which are then checked like any other.

import { Buffer } from "node:buffer";
import { yieldToEventLoop } from "../../event_loop.ts";
import { type Json, type JsonObject, textOf } from "../../json.ts";
import { MAX_INGEST_ITEMS, tooMany } from "../ingest.ts";
import { timeOf } from "../span.ts";
import { fromKeyValues, integerOf, listOf, objectOf, structuredIfJson } from "./attributes.ts";

const SLICE_SPANS = 250;

const KINDS = new Map<unknown, string>([
  ["chat", "model_generation"],
  ["text_completion", "model_generation"],
  ["generate_content", "model_generation"],
  ["execute_tool", "tool_call"],
  ["invoke_agent", "agent_run"],
]);

const INPUTS = [
  "input.value",
  "gen_ai.prompt",
  "gen_ai.input.messages",
  "gen_ai.tool.call.arguments",
];
const OUTPUTS = [
  "output.value",
  "gen_ai.completion",
  "gen_ai.output.messages",
  "gen_ai.tool.call.result",
];

export async function readOtlp(request: unknown, ids: "hex" | "base64"): Promise<JsonObject[]> {
  const groups = listOf(objectOf(request).resourceSpans).map(objectOf).map((group) => ({
    resource: objectOf(group.resource),
    spans: listOf(group.scopeSpans).flatMap((scope) => listOf(objectOf(scope).spans)),
  }));
  const count = groups.reduce((sum, { spans }) => sum + spans.length, 0);
  if (count > MAX_INGEST_ITEMS) throw tooMany(count);
  const native: JsonObject[] = [];
  for (const { resource, spans } of groups) {
    const attributes = fromKeyValues(resource.attributes);
    const shared = correlationOf((...names) => names.map((name) => attributes[name]).find(Boolean));
    for (const span of spans) {
      if (native.push(nativeOf(objectOf(span), shared, ids)) % SLICE_SPANS === 0) await yieldToEventLoop();
    }
  }
  return native;
}

/** Gives the first of some attributes. */
type Take = (...names: string[]) => Json | undefined;

function nativeOf(span: JsonObject, ofResource: JsonObject, ids: "hex" | "base64"): JsonObject {
  const all = fromKeyValues(span.attributes);
  const taken = new Set<string>();
  const take: Take = (...names) => {
    const name = names.find((name) => (all[name] ?? undefined) !== undefined);
    if (name === undefined) return undefined;
    taken.add(name);
    return all[name];
  };
  // A plain user id must not stay behind under its other name.
  const takeAll: Take = (...names) =>
    names.map((name) => take(name)).find((id) => id !== undefined);
  const idOf = (id: Json | undefined) =>
    ids === "base64" && typeof id === "string" ? Buffer.from(id, "base64").toString("hex") : id;
  const startNs = integerOf(span.startTimeUnixNano) || undefined;
  const endNs = integerOf(span.endTimeUnixNano) || undefined;
  const events = listOf(span.events).map(objectOf).map((event) => ({
    name: event.name,
    time: timeOfNs(integerOf(event.timeUnixNano)),
    attributes: fromKeyValues(event.attributes),
  }));
  const native: JsonObject = {
    trace_id: idOf(span.traceId),
    span_id: idOf(span.spanId),
    parent_span_id: idOf(span.parentSpanId),
    name: span.name,
    kind: take("mcpd.span.kind") ?? KINDS.get(all["gen_ai.operation.name"]),
    start_time: timeOfNs(startNs),
    end_time: timeOfNs(endNs),
    duration_ns: startNs && endNs && endNs >= startNs && endNs - startNs < 2n ** 53n
      ? Number(endNs - startNs)
      : undefined,
    model: all["gen_ai.request.model"] ?? all["gen_ai.response.model"] ?? all["llm.model_name"],
    provider: all["gen_ai.system"] ?? all["gen_ai.provider.name"] ?? all["llm.provider"],
    usage: usageOf(all),
    input: structuredIfJson(take(...INPUTS)),
    output: structuredIfJson(take(...OUTPUTS)),
    error: errorOf(objectOf(span.status), events),
    metadata: events.length > 0 ? { events } : undefined,
    // What OTLP has no field for, as another daemon forwards it.
    ...objectOf(structuredIfJson(take("mcpd.span"))),
  };
  native.correlation = {
    ...objectOf(native.correlation),
    ...ofResource,
    ...correlationOf(takeAll),
  };
  const rest = Object.entries(all).filter(([name]) => !taken.has(name));
  if (rest.length > 0) {
    native.attributes = Object.fromEntries(
      rest.map(([name, value]) => [name, structuredIfJson(value)]),
    );
  }
  return native;
}

function timeOfNs(atNs: bigint | undefined): string | undefined {
  return atNs === undefined || atNs < 0n ? undefined : timeOf(Number(atNs / 1000n));
}

function usageOf(all: JsonObject): JsonObject | undefined {
  // OpenTelemetry has renamed these, and instrumentations of every age are in use.
  const tokens = (...names: string[]) => {
    const count = names.map((name) => integerOf(all[name])).find((one) => one !== undefined);
    return count === undefined ? undefined : Number(count);
  };
  const input = tokens(
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
  );
  const output = tokens(
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
  );
  const read = tokens(
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
  );
  const write = tokens(
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
  );
  if ((input ?? output ?? read ?? write) === undefined) return undefined;
  const details = (read ?? write) === undefined
    ? undefined
    : { cache_read: read, cache_write: write };
  return { input_tokens: input, output_tokens: output, input_details: details };
}

function errorOf(
  { code, message }: JsonObject,
  events: { name?: Json; attributes: JsonObject }[],
): JsonObject | undefined {
  if (code !== 2 && code !== "STATUS_CODE_ERROR") return undefined;
  const thrown = events.findLast(({ name }) => name === "exception")?.attributes ?? {};
  return {
    message: textOf(message || thrown["exception.message"]) || "error",
    kind: textOf(thrown["exception.type"]),
    stack: textOf(thrown["exception.stacktrace"]) || undefined,
  };
}

const CORRELATION_ATTRIBUTES = {
  project: ["mcpd.project"],
  user_id: ["user.id", "enduser.id"],
  session_id: ["session.id"],
  service_name: ["service.name"],
  service_version: ["service.version"],
  environment: ["deployment.environment.name", "deployment.environment"],
};

function correlationOf(take: Take): JsonObject {
  return Object.fromEntries(
    Object.entries(CORRELATION_ATTRIBUTES).map(([field, names]) => [field, textOf(take(...names))])
      .filter(([, id]) => id !== ""),
  );
}
