import { Buffer } from "node:buffer";
import { type Json, parseJson, textOf } from "../../base/json.ts";
import type { SpanRow } from "../../store/traces/spans.ts";
import { durationNsOf } from "../span.ts";
import { toKeyValues } from "./attributes.ts";

const STATUS_CODES = { unset: 0, cancelled: 0, ok: 1, error: 2 };
const INTERNAL = 1;

export type StoredSpan = SpanRow & { traceId: string };

/** An export request, for `encode`. */
export function writeOtlp(spans: StoredSpan[]): object {
  const byService = Map.groupBy(spans, ({ head }) => head.correlation.service_name);
  return {
    resourceSpans: [...byService].map(([service, group]) => ({
      resource: { attributes: toKeyValues({ "service.name": service ?? "rayline" }) },
      scopeSpans: [{ spans: group.map(otlpSpanOf) }],
    })),
  };
}

function otlpSpanOf(span: StoredSpan): object {
  const { parent_span_id: parentId, name, kind, attributes, model, provider, ...rest } = span.head;
  const { status, usage, error, correlation } = rest;
  const startNs = BigInt(span.startUs) * 1000n;
  const [input, output] = [span.inputText, span.outputText].map(
    (text): Json | undefined => text === undefined ? undefined : parseJson(text),
  );
  return {
    traceId: Buffer.from(span.traceId, "hex"),
    spanId: Buffer.from(span.spanId, "hex"),
    parentSpanId: parentId && Buffer.from(parentId, "hex"),
    name: name.toWellFormed(),
    kind: INTERNAL,
    startTimeUnixNano: String(startNs),
    endTimeUnixNano: String(startNs + BigInt(Math.round(durationNsOf(span) ?? 0))),
    status: { code: STATUS_CODES[status], message: error?.message.toWellFormed() },
    attributes: toKeyValues({
      ...attributes,
      ...withoutUnset({
        "mcpd.span.kind": kind,
        "mcpd.project": correlation.project,
        "user.id": correlation.user_id,
        "session.id": correlation.session_id,
        "gen_ai.request.model": model,
        "gen_ai.system": provider,
        "gen_ai.usage.input_tokens": usage?.input_tokens,
        "gen_ai.usage.output_tokens": usage?.output_tokens,
        "gen_ai.usage.cache_read_input_tokens": usage?.input_details?.cache_read,
        "gen_ai.usage.cache_creation_input_tokens": usage?.input_details?.cache_write,
        "input.value": payloadOf(input),
        "output.value": payloadOf(output),
        "mcpd.span": JSON.stringify(rest),
      }),
    }),
  };
}

function payloadOf(value: Json | undefined): Json | undefined {
  return typeof value === "object" ? textOf(value) : value;
}

function withoutUnset(fields: Record<string, Json | undefined>): Record<string, Json | undefined> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}
