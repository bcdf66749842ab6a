import type { Correlation, Usage } from "./runs.ts";

export type SpanStatus = "unset" | "ok" | "error" | "cancelled";

export interface Cost {
  currency: string;
  inputCost?: number;
  outputCost?: number;
  totalCost: number;
  priceBook?: string;
  /** The model whose rates were used, when no price book has this one. */
  pricedAs?: string;
  isEstimated: boolean;
}

/** What a span and a whole trace both have. */
interface Timed {
  traceId: string;
  name: string;
  kind: string;
  status: SpanStatus;
  startTime: string;
  endTime?: string;
  durationNs?: number;
  usage?: Usage;
  cost?: Cost;
  tags?: string[];
  correlation: Correlation;
  receivedAt: string;
}

export interface Span extends Timed {
  spanId: string;
  parentSpanId?: string;
  /** A parent that is kept in another system. */
  externalParentSpanId?: string;
  links?: { traceId: string; spanId?: string; kind?: string; attributes?: unknown }[];
  entityKind?: string;
  entityId?: string;
  entityName?: string;
  input?: unknown;
  output?: unknown;
  attributes?: Record<string, unknown>;
  metadata?: Record<string, unknown>;
  model?: string;
  provider?: string;
  /** Such as `temperature` and `maxTokens`. */
  modelParameters?: Record<string, unknown>;
  error?: { message: string; kind?: string; stack?: string; details?: unknown };
  isRoot: boolean;
  isEvent: boolean;
}

export interface Trace extends Timed {
  rootSpanId?: string;
  spanCount: number;
  /** With none open, a trace that is not complete lacks its root. */
  openSpanCount: number;
  errorCount: number;
  modelCount: number;
  toolCount: number;
  /** The mean score, by scorer id. */
  scoreSummary?: Record<string, number>;
  isComplete: boolean;
}

export interface Score {
  scoreId: string;
  traceId: string;
  spanId?: string;
  scorerId: string;
  source: "live" | "offline" | "experiment" | "manual";
  value: number;
  min: number;
  max: number;
  label?: string;
  reason?: string;
  metadata?: Record<string, unknown>;
  timestamp: string;
  correlation: Correlation;
}

export interface TraceDetail {
  trace: Trace;
  spans: Span[];
  scores?: Score[];
}
