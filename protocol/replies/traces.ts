import * as z from "zod";
import { StoredUsage } from "../../core/base/prices/usage.ts";
import { Data, Page, PayloadObject, ScoreSource, SpanStatus, Text, Time } from "../fields.ts";

export const SpanCorrelation = z.object({
  project: z.string(),
  run_id: Text,
  user_id: Text,
  session_id: Text,
  thread_id: Text,
  request_id: Text,
  resource_id: Text,
  environment: Text,
  service_name: Text,
  service_version: Text,
  experiment_id: Text,
  release: Text,
});
export type SpanCorrelation = z.infer<typeof SpanCorrelation>;

export const Cost = z.object({
  currency: z.string(),
  input_cost: z.number().optional(),
  output_cost: z.number().optional(),
  total_cost: z.number(),
  price_book: Text,
  priced_as: Text,
  is_estimated: z.boolean(),
});
export type Cost = z.infer<typeof Cost>;

const timed = {
  trace_id: z.string(),
  name: z.string(),
  kind: z.string(),
  status: SpanStatus,
  start_time: Time,
  end_time: Time.optional(),
  duration_ns: z.number().optional(),
  usage: StoredUsage.optional(),
  cost: Cost.optional(),
  tags: z.array(z.string()).optional(),
  correlation: SpanCorrelation,
  received_at: Time,
};

export const Span = z.object({
  ...timed,
  span_id: z.string(),
  parent_span_id: Text,
  external_parent_span_id: Text,
  links: z.array(
    z.object({
      trace_id: z.string(),
      span_id: Text,
      kind: Text,
      attributes: Data,
    }),
  ).optional(),
  entity_kind: Text,
  entity_id: Text,
  entity_name: Text,
  model_parameters: PayloadObject.optional(),
  input: Data,
  output: Data,
  attributes: PayloadObject.optional(),
  metadata: PayloadObject.optional(),
  model: Text,
  provider: Text,
  error: z.object({ message: z.string(), kind: Text, stack: Text, details: Data })
    .optional(),
  is_root: z.boolean(),
  is_event: z.boolean(),
});
export type Span = z.infer<typeof Span>;

export const Trace = z.object({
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
export type Trace = z.infer<typeof Trace>;

export const Score = z.object({
  score_id: z.string(),
  trace_id: z.string(),
  span_id: Text,
  scorer_id: z.string(),
  source: ScoreSource,
  value: z.number(),
  min: z.number(),
  max: z.number(),
  label: Text,
  reason: Text,
  metadata: PayloadObject.optional(),
  timestamp: Time,
  correlation: SpanCorrelation,
});
export type Score = z.infer<typeof Score>;

export const TraceDetail = z.object({
  trace: Trace,
  spans: z.array(Span),
  scores: z.array(Score).optional(),
});
export type TraceDetail = z.infer<typeof TraceDetail>;

export const TracePage = z.object({ traces: z.array(Trace), page: Page });
export type TracePage = z.infer<typeof TracePage>;

export const ScorePage = z.object({ scores: z.array(Score), page: Page });
export type ScorePage = z.infer<typeof ScorePage>;

export const Scorer = z.object({
  id: z.string(),
  description: z.string(),
  needs_config: z.boolean(),
  config_key: Text,
});
export type Scorer = z.infer<typeof Scorer>;

export const Scoring = z.object({
  traces_scored: z.int(),
  scores_written: z.int(),
  scores: z.array(Score),
  skipped: z.array(z.object({ scorer_id: z.string(), trace_id: z.string(), reason: z.string() })),
});
export type Scoring = z.infer<typeof Scoring>;

export const IngestReceipt = z.object({
  accepted: z.int(),
  rejected: z.int(),
  duplicate: z.int(),
  errors: z.array(
    z.object({
      signal: z.enum(["spans", "scores", "logs", "metrics", "feedback", "aspect_notes"]),
      index: z.int(),
      message: z.string(),
    }),
  ).optional(),
});
export type IngestReceipt = z.infer<typeof IngestReceipt>;

export const OtlpReceipt = z.object({
  partialSuccess: z.object({ rejectedSpans: z.string(), errorMessage: z.string() }).optional(),
});
export type OtlpReceipt = z.infer<typeof OtlpReceipt>;
