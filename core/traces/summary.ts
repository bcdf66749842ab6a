// A trace is the sum of its spans. `spend_tree.ts` adds up their tokens and costs.

import type { Trace } from "../../protocol/replies/traces.ts";
import { rfc3339 } from "../base/clock.ts";
import { type Usage, USAGE_DETAILS } from "../base/prices/usage.ts";
import type { SpanCost, SpanRow } from "../store/traces/spans.ts";
import { addTotals } from "../store/traces/spend_tree.ts";
import type { Summary, Totals, TraceColumns, TraceRow } from "../store/traces/traces.ts";
import { isOpen, timeOf } from "./span.ts";

/** OpenTelemetry often names these on one inner span only. */
const SHARED_IDS = ["user_id", "session_id", "thread_id", "environment"];

type IncomingSpan = Omit<SpanRow, "id">;

/** Pass `first` to `addSpan` next. The trace takes its name from it until the root arrives. */
export function emptySummary(first: IncomingSpan): Summary {
  const { startUs, receivedMs } = first;
  const correlation = { project: first.head.correlation.project };
  const lead = leadOf(first);
  return { lead, correlation, startUs, latestUs: startUs, receivedMs, spanCount: 0, totals: {} };
}

export function addSpan(summary: Summary, span: IncomingSpan, replaced: SpanRow | undefined): void {
  const { head, startUs, endUs = startUs } = span;
  if (replaced) count(summary.totals, replaced, -1);
  else summary.spanCount++;
  count(summary.totals, span, 1);
  summary.startUs = Math.min(summary.startUs, startUs);
  summary.latestUs = Math.max(summary.latestUs, endUs);
  const { lead } = summary;
  const leads = span.spanId === lead.spanId ||
    (head.is_root === lead.isRoot ? startUs < lead.startUs : head.is_root);
  if (leads) summary.lead = leadOf(span);
  const other = leads ? summary.correlation : head.correlation;
  if (leads) summary.correlation = { ...head.correlation };
  for (const name of SHARED_IDS) summary.correlation[name] ??= other[name];
}

function leadOf(span: IncomingSpan): Summary["lead"] {
  const { spanId, startUs, head: { name, kind, status, tags, is_root: isRoot } } = span;
  return { spanId, startUs, name, kind, status, tags, isRoot, isOpen: isOpen(span) };
}

function count(totals: Totals, span: IncomingSpan, sign: number): void {
  const { status, kind } = span.head;
  addTotals(totals, {
    open: Number(isOpen(span)),
    errors: Number(status === "error"),
    models: Number(kind === "model_generation"),
    tools: Number(kind === "tool_call" || kind === "mcp_tool_call"),
  }, sign);
}

function isComplete({ lead }: Summary): boolean {
  return lead.isRoot && !lead.isOpen;
}

export function columnsOf(summary: Summary): TraceColumns {
  const { lead, totals, startUs, correlation } = summary;
  return {
    startUs,
    durationUs: isComplete(summary) ? summary.latestUs - startUs : 0,
    costUsd: totals.total_cost ?? 0,
    tokens: totals.total_tokens ?? 0,
    status: totals.errors ? "error" : lead.isRoot ? lead.status : "unset",
    name: lead.name,
    kind: lead.kind,
    userId: correlation.user_id,
    sessionId: correlation.session_id,
    threadId: correlation.thread_id,
    environment: correlation.environment,
    tagsText: lead.tags && JSON.stringify(lead.tags),
  };
}

export function traceToWire({ traceId, summary }: TraceRow): Trace {
  const { lead, totals } = summary;
  const { status, durationUs } = columnsOf(summary);
  return {
    trace_id: traceId,
    root_span_id: lead.isRoot ? lead.spanId : undefined,
    name: lead.name,
    kind: lead.kind,
    status,
    start_time: timeOf(summary.startUs),
    ...isComplete(summary) &&
      { end_time: timeOf(summary.latestUs), duration_ns: durationUs * 1000 },
    span_count: summary.spanCount,
    open_span_count: totals.open ?? 0,
    error_count: totals.errors ?? 0,
    model_count: totals.models ?? 0,
    tool_count: totals.tools ?? 0,
    usage: totals.usages ? usageOf(totals) : undefined,
    cost: totals.costs ? costOf(totals) : undefined,
    tags: lead.tags,
    correlation: summary.correlation,
    is_complete: isComplete(summary),
    received_at: rfc3339(summary.receivedMs),
  };
}

function usageOf(totals: Totals): Usage {
  const { input_tokens = 0, output_tokens = 0, total_tokens = 0 } = totals;
  const usage: Usage = { input_tokens, output_tokens, total_tokens };
  for (const side of USAGE_DETAILS) {
    const details = Object.entries(totals).filter(([name]) => name.startsWith(`${side}.`))
      .map(([name, tokens]) => [name.slice(side.length + 1), tokens]);
    if (details.length > 0) usage[side] = Object.fromEntries(details);
  }
  return usage;
}

function costOf(
  { input_cost, output_cost, total_cost = 0, estimates }: Totals,
): SpanCost {
  return { currency: "USD", input_cost, output_cost, total_cost, is_estimated: Boolean(estimates) };
}
