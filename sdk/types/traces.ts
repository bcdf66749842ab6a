import type { Replies } from "./replies.ts";

export type TraceDetail = Replies["TraceDetail"];
export type Score = Replies["Score"];
export type SpanStatus = Span["status"];

/** `externalParentSpanId` is a parent that is kept in another system. */
export type Span = TraceDetail["spans"][number];

/**
 * `scoreSummary` is the mean score by scorer id. If a trace has no open span and is not complete,
 * its root span is missing.
 */
export type Trace = TraceDetail["trace"];

/** `pricedAs` is the model whose rates were used, when no price book has this one. */
export type Cost = NonNullable<Span["cost"]>;
