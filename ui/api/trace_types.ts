// Traces as the daemon sends them: the fields that the page reads.

import type { Page, Usage } from "./types.ts";

interface Timed {
  trace_id: string;
  name: string;
  kind: string;
  status: "unset" | "ok" | "error" | "cancelled";
  start_time: string;
  end_time?: string;
  usage?: Usage;
  cost?: { total_cost: number; currency: string };
  correlation: { run_id?: string };
}

export interface Span extends Timed {
  span_id: string;
  parent_span_id?: string;
  model?: string;
  model_parameters?: object;
  entity_kind?: string;
  entity_name?: string;
  entity_id?: string;
  links?: object[];
  input?: unknown;
  output?: unknown;
  is_event: boolean;
  attributes?: Record<string, unknown>;
  metadata?: object;
  error?: { message: string; stack?: string };
}

export interface Trace extends Timed {
  root_span_id?: string;
  span_count: number;
  open_span_count: number;
  error_count: number;
  model_count: number;
  score_summary?: Record<string, number>;
  is_complete: boolean;
}

export interface Score {
  score_id: string;
  span_id?: string;
  scorer_id: string;
  value: number;
  min: number;
  max: number;
  label?: string;
  reason?: string;
}

export interface TracePage {
  traces: Trace[];
  page: Page;
}

export interface TraceDetail {
  trace: Trace;
  spans: Span[];
  scores?: Score[];
}
