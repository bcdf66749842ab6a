// OTLP's spans as native ones, which are then checked like any other.

import { Buffer } from "node:buffer";
import { MAX_LINKS } from "../../../protocol/requests/traces.ts";
import { yieldToEventLoop } from "../../base/event_loop.ts";
import { type Json, type JsonObject, textOf } from "../../base/json.ts";
import { MAX_INGEST_ITEMS, tooMany } from "../ingest.ts";
import { timeOf } from "../span.ts";
import { fromKeyValues, integerOf, listOf, objectOf, structuredIfJson } from "./attributes.ts";
import { spendOf } from "./spend.ts";

const SLICE_SPANS = 250;

const KINDS = new Map<unknown, string>([
  ["chat", "model_generation"],
  ["text_completion", "model_generation"],
  ["generate_content", "model_generation"],
  ["execute_tool", "tool_call"],
  ["invoke_agent", "agent_run"],
  ["invoke_workflow", "agent_run"],
  // OpenInference
  ["LLM", "model_generation"],
  ["TOOL", "tool_call"],
  ["AGENT", "agent_run"],
  ["RETRIEVER", "retrieval"],
  // The Vercel AI SDK's legacy spans
  ["ai.toolCall", "tool_call"],
]);

const MODEL_PARAMETERS = ["temperature", "top_p", "top_k", "max_tokens", "seed", "stop_sequences"];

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
    spans: listOf(group.scopeSpans).map(objectOf).flatMap(({ scope, spans }) =>
      listOf(spans).map((span) => ({ sender: textOf(objectOf(scope).name), span: objectOf(span) }))
    ),
  }));
  const count = groups.reduce((sum, { spans }) => sum + spans.length, 0);
  if (count > MAX_INGEST_ITEMS) throw tooMany(count);
  const native: JsonObject[] = [];
  for (const { resource, spans } of groups) {
    const attributes = fromKeyValues(resource.attributes);
    const shared = correlationOf((...names) => names.map((name) => attributes[name]).find(Boolean));
    for (const sent of spans) {
      if (native.push(nativeOf(sent, shared, ids)) % SLICE_SPANS === 0) await yieldToEventLoop();
    }
  }
  return native;
}

/** Gives the first of some attributes. */
type Take = (...names: string[]) => Json | undefined;

/** `sender` is the name of the instrumentation that made the span. */
function nativeOf(
  { span, sender }: { span: JsonObject; sender: string },
  ofResource: JsonObject,
  ids: "hex" | "base64",
): JsonObject {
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
    links: linksOf(span.links, idOf),
    name: span.name,
    kind: take("mcpd.span.kind") ?? kindOf(all),
    start_time: timeOfNs(startNs),
    end_time: timeOfNs(endNs),
    duration_ns: startNs && endNs && endNs >= startNs && endNs - startNs < 2n ** 53n
      ? Number(endNs - startNs)
      : undefined,
    model: all["gen_ai.request.model"] ?? all["gen_ai.response.model"] ?? all["llm.model_name"] ??
      all["embedding.model_name"] ?? all["ai.model.id"],
    provider: all["gen_ai.system"] ?? all["gen_ai.provider.name"] ?? all["llm.provider"] ??
      all["ai.model.provider"],
    model_parameters: parametersOf(all),
    ...spendOf(all, sender),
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

function kindOf(all: JsonObject): string | undefined {
  const operation = all["gen_ai.operation.name"] ?? all["openinference.span.kind"] ??
    all["ai.operationId"];
  const vercel = /^ai\.(?:generate|stream)\w+(\.do\w+)?$/.exec(textOf(operation));
  return vercel ? vercel[1] ? "model_generation" : "agent_run" : KINDS.get(operation);
}

function timeOfNs(atNs: bigint | undefined): string | undefined {
  return atNs === undefined || atNs < 0n ? undefined : timeOf(Number(atNs / 1000n));
}

function linksOf(links: unknown, idOf: (id: Json | undefined) => Json | undefined) {
  const native = listOf(links).slice(0, MAX_LINKS).map(objectOf).map((link) => ({
    trace_id: idOf(link.traceId),
    span_id: idOf(link.spanId),
    attributes: link.attributes && fromKeyValues(link.attributes),
  })).filter((link) => link.trace_id && link.span_id);
  return native.length > 0 ? native : undefined;
}

function parametersOf(all: JsonObject): JsonObject | undefined {
  const given = MODEL_PARAMETERS.map((name) => [name, all[`gen_ai.request.${name}`]])
    .filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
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
