// Spans and scores as clients send them.

import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { Usage } from "../../core/base/prices/usage.ts";
import { Label, Name, optional, OptionalName } from "../../core/base/validation.ts";
import { PayloadObject, ScoreSource, SpanStatus } from "../fields.ts";

export const MAX_LINKS = 1000;
/** mcpd stores these too, so its clients may send them. */
export const UNSUPPORTED_SIGNALS = ["logs", "metrics", "feedback", "aspect_notes"] as const;

const hexId = (digits: number) =>
  z.string().regex(new RegExp(`^[0-9a-f]{${digits}}$`, "i"), `must be ${digits} hex digits`)
    .toLowerCase();

export const TraceId = hexId(32);
const SpanId = hexId(16);
const Anything = z.custom<Json>().optional();
const Usd = z.number().min(0).max(1e12);

function microsecondsOf(time: string): number {
  const digits = /\.\d{3}(\d{1,3})/.exec(time)?.[1];
  return Date.parse(time) * 1000 + (digits ? Number(digits.padEnd(3, "0")) : 0);
}

export const TimeUs = z.iso
  .datetime({ offset: true, error: "must be an RFC 3339 time, such as 2030-01-31T09:00:00Z" })
  .transform(microsecondsOf);

const inRange = (atUs: number) => atUs >= 0 && Number.isSafeInteger(atUs);
const StoredTimeUs = TimeUs.refine(inRange, "must be between the years 1970 and 2255");

export const SentCorrelation = z.object({
  project: OptionalName,
  run_id: OptionalName,
  user_id: OptionalName,
  session_id: OptionalName,
  thread_id: OptionalName,
  request_id: OptionalName,
  resource_id: OptionalName,
  environment: OptionalName,
  service_name: OptionalName,
  service_version: OptionalName,
  experiment_id: OptionalName,
  release: OptionalName,
});

export const SentSpan = z.object({
  trace_id: TraceId,
  span_id: SpanId,
  parent_span_id: z.preprocess((id) => id || undefined, SpanId.optional()).optional(),
  external_parent_span_id: OptionalName,
  links: optional(
    z.array(z.object({
      trace_id: TraceId,
      span_id: optional(SpanId),
      kind: OptionalName,
      attributes: Anything,
    })).max(MAX_LINKS),
  ),
  entity_kind: OptionalName,
  entity_id: OptionalName,
  entity_name: OptionalName,
  name: Name,
  kind: OptionalName,
  status: optional(SpanStatus),
  start_time: StoredTimeUs,
  end_time: optional(StoredTimeUs),
  input: Anything,
  output: Anything,
  attributes: optional(PayloadObject),
  metadata: optional(PayloadObject),
  tags: optional(z.array(z.string().max(256)).max(100)),
  model: OptionalName,
  provider: OptionalName,
  model_parameters: optional(PayloadObject),
  usage: optional(Usage),
  cost: optional(z.object({
    currency: Label.toUpperCase().default("USD"),
    input_cost: optional(Usd),
    output_cost: optional(Usd),
    total_cost: Usd,
    price_book: OptionalName,
    priced_as: OptionalName,
    is_estimated: z.boolean().default(false),
  })),
  error: optional(
    z.object({
      message: z.string(),
      kind: OptionalName,
      stack: optional(z.string()),
      details: Anything,
    }),
  ),
  correlation: optional(SentCorrelation),
  is_root: optional(z.boolean()),
  is_event: optional(z.boolean()),
  duration_ns: optional(z.number().min(0).max(Number.MAX_SAFE_INTEGER)),
}).refine(({ start_time, end_time = start_time }) => end_time >= start_time, {
  path: ["end_time"],
  error: "must not be before start_time",
});

export const SentScore = z.object({
  project: OptionalName,
  score_id: OptionalName,
  trace_id: TraceId,
  span_id: optional(SpanId),
  scorer_id: Name,
  source: optional(ScoreSource),
  value: z.number(),
  min: optional(z.number()),
  max: optional(z.number()),
  label: OptionalName,
  reason: optional(z.string()),
  metadata: optional(PayloadObject),
  timestamp: optional(StoredTimeUs),
  correlation: optional(SentCorrelation),
}).refine(({ value, min = 0, max = 1 }) => value >= min && value <= max, {
  path: ["value"],
  error: "must be from min to max, which are 0 and 1 unless they are sent",
});

export type SentSpan = z.infer<typeof SentSpan>;
export type SentScore = z.infer<typeof SentScore>;

// Each is checked apart, so that a bad one is rejected alone.
const Items = optional(z.array(z.unknown()));

export const IngestBody = z.looseObject({
  project: OptionalName,
  spans: Items,
  scores: Items,
  ingest_key: OptionalName,
});

export const OtlpBody = z.object({ resourceSpans: Items });
