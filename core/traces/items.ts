// Spans and scores as clients send them.

import * as z from "zod";
import { isJsonObject, isStorable, type Json, type JsonObject } from "../json.ts";
import { SCORE_SOURCES } from "../store/traces/scores.ts";
import { SPAN_STATUSES } from "../store/traces/spans.ts";
import { microsecondsOf } from "./span.ts";
import { Usage } from "./usage.ts";

/** Null is taken for absent, and stored as such. */
const maybe = <T>(schema: z.ZodType<T>) =>
  schema.nullish().transform((value) => value ?? undefined).optional();

const hexId = (digits: number) =>
  z.string().regex(new RegExp(`^[0-9a-f]{${digits}}$`, "i"), `must be ${digits} hex digits`)
    .toLowerCase();

export const TraceId = hexId(32);
const SpanId = hexId(16);
const Label = z.string().max(4096);
const Name = Label.regex(/\S/, "must not be blank");
const Blankable = Label.refine(isStorable, "must be whole Unicode text, with no NUL")
  .nullish().transform((text) => text?.trim() ? text : undefined).optional();
const Fields = z.custom<JsonObject>(isJsonObject, "must be an object").meta({ type: "object" });
const Anything = z.custom<Json>().optional();
const Usd = z.number().min(0).max(1e12);

export const TimeUs = z.iso
  .datetime({ offset: true, error: "must be an RFC 3339 time, such as 2030-01-31T09:00:00Z" })
  .transform(microsecondsOf);

const inRange = (atUs: number) => atUs >= 0 && Number.isSafeInteger(atUs);
const StoredTimeUs = TimeUs.refine(inRange, "must be between the years 1970 and 2255");

export const SentCorrelation = z.object({
  project: Blankable,
  run_id: Blankable,
  user_id: Blankable,
  session_id: Blankable,
  thread_id: Blankable,
  request_id: Blankable,
  resource_id: Blankable,
  environment: Blankable,
  service_name: Blankable,
  service_version: Blankable,
  experiment_id: Blankable,
  release: Blankable,
});

const withoutNulls = (usage: Usage): Usage =>
  JSON.parse(JSON.stringify(usage, (_, value) => value ?? undefined));

export const SentSpan = z.object({
  trace_id: TraceId,
  span_id: SpanId,
  parent_span_id: z.preprocess((id) => id || undefined, SpanId.optional()).optional(),
  name: Name,
  kind: Blankable,
  status: maybe(z.enum(SPAN_STATUSES)),
  start_time: StoredTimeUs,
  end_time: maybe(StoredTimeUs),
  input: Anything,
  output: Anything,
  attributes: maybe(Fields),
  metadata: maybe(Fields),
  tags: maybe(z.array(z.string().max(256)).max(100)),
  model: Blankable,
  provider: Blankable,
  usage: maybe(Usage.transform(withoutNulls)),
  cost: maybe(z.object({
    currency: Label.default("USD"),
    input_cost: maybe(Usd),
    output_cost: maybe(Usd),
    total_cost: Usd,
    price_book: Blankable,
    is_estimated: z.boolean().default(false),
  })),
  error: maybe(
    z.object({ message: z.string(), kind: Blankable, stack: maybe(z.string()), details: Anything }),
  ),
  correlation: maybe(SentCorrelation),
  is_root: maybe(z.boolean()),
  is_event: maybe(z.boolean()),
  duration_ns: maybe(z.number().min(0).max(Number.MAX_SAFE_INTEGER)),
}).refine(({ start_time, end_time = start_time }) => end_time >= start_time, {
  path: ["end_time"],
  error: "must not be before start_time",
});

export const SentScore = z.object({
  project: Blankable,
  score_id: Blankable,
  trace_id: TraceId,
  span_id: maybe(SpanId),
  scorer_id: Name,
  source: maybe(z.enum(SCORE_SOURCES)),
  value: z.number(),
  min: maybe(z.number()),
  max: maybe(z.number()),
  label: Blankable,
  reason: maybe(z.string()),
  metadata: maybe(Fields),
  timestamp: maybe(StoredTimeUs),
  correlation: maybe(SentCorrelation),
}).refine(({ value, min = 0, max = 1 }) => value >= min && value <= max, {
  path: ["value"],
  error: "must be from min to max, which are 0 and 1 unless they are sent",
});

export type SentSpan = z.infer<typeof SentSpan>;
export type SentScore = z.infer<typeof SentScore>;
