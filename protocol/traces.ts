import * as z from "zod";
import { SCORE_SOURCES } from "../core/store/traces/scores.ts";
import { SPAN_STATUSES } from "../core/store/traces/spans.ts";
import { SIGNALS } from "../core/traces/ingest.ts";
import { SentCorrelation } from "../core/traces/items.ts";
import { Usage } from "../core/base/prices/usage.ts";
import { PayloadObject } from "../server/wire/fields.ts";
import { Page, Time } from "./v1.ts";

const Text = z.string().optional();

const Correlation = z.object({
  ...Object.fromEntries(Object.keys(SentCorrelation.shape).map((name) => [name, Text])),
  project: z.string(),
});

const Cost = z.object({
  currency: z.string(),
  input_cost: z.number().optional(),
  output_cost: z.number().optional(),
  total_cost: z.number(),
  price_book: Text,
  priced_as: Text,
  is_estimated: z.boolean(),
});

const timed = {
  trace_id: z.string(),
  name: z.string(),
  kind: z.string(),
  status: z.enum(SPAN_STATUSES),
  start_time: Time,
  end_time: Time.optional(),
  duration_ns: z.number().optional(),
  usage: Usage.optional(),
  cost: Cost.optional(),
  tags: z.array(z.string()).optional(),
  correlation: Correlation,
  received_at: Time,
};

const Span = z.object({
  ...timed,
  span_id: z.string(),
  parent_span_id: Text,
  external_parent_span_id: Text,
  links: z.array(
    z.object({
      trace_id: z.string(),
      span_id: Text,
      kind: Text,
      attributes: z.unknown().optional(),
    }),
  ).optional(),
  entity_kind: Text,
  entity_id: Text,
  entity_name: Text,
  model_parameters: PayloadObject.optional(),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  attributes: PayloadObject.optional(),
  metadata: PayloadObject.optional(),
  model: Text,
  provider: Text,
  error: z.object({ message: z.string(), kind: Text, stack: Text, details: z.unknown().optional() })
    .optional(),
  is_root: z.boolean(),
  is_event: z.boolean(),
});

const Trace = z.object({
  ...timed,
  root_span_id: Text,
  span_count: z.int(),
  error_count: z.int(),
  model_count: z.int(),
  tool_count: z.int(),
  score_summary: z.record(z.string(), z.number()).optional(),
  open_span_count: z.int(),
  is_complete: z.boolean(),
});

const Score = z.object({
  score_id: z.string(),
  trace_id: z.string(),
  span_id: Text,
  scorer_id: z.string(),
  source: z.enum(SCORE_SOURCES),
  value: z.number(),
  min: z.number(),
  max: z.number(),
  label: Text,
  reason: Text,
  metadata: PayloadObject.optional(),
  timestamp: Time,
  correlation: Correlation,
});

/** What these routes answer, for OpenAPI. */
export const TRACES_REPLIES = {
  Span,
  Trace,
  Score,
  TraceDetail: z.object({ trace: Trace, spans: z.array(Span), scores: z.array(Score).optional() }),
  TracePage: z.object({ traces: z.array(Trace), page: Page }),
  ScorePage: z.object({ scores: z.array(Score), page: Page }),
  Scorer: z.object({
    id: z.string(),
    description: z.string(),
    needs_config: z.boolean(),
    config_key: Text,
  }),
  Scoring: z.object({
    traces_scored: z.int(),
    scores_written: z.int(),
    scores: z.array(Score),
    skipped: z.array(z.object({ scorer_id: z.string(), trace_id: z.string(), reason: z.string() })),
  }),
  IngestReceipt: z.object({
    accepted: z.int(),
    rejected: z.int(),
    duplicate: z.int(),
    errors: z.array(
      z.object({ signal: z.enum(SIGNALS), index: z.int(), message: z.string() }),
    ).optional(),
  }),
  OtlpReceipt: z.object({
    partialSuccess: z.object({ rejectedSpans: z.string(), errorMessage: z.string() }).optional(),
  }),
};
