import type { Span } from "../api/trace_types.ts";
import { tokensOf } from "../parts/facts.tsx";
import type { Branch } from "../parts/waterfall.tsx";
import { compact } from "../text/format.ts";

export function spanTree(spans: Span[]): Branch[] {
  const parentIds = new Set(spans.map((span) => span.parent_span_id));
  const branches = new Map(spans.map((span) => [span.span_id, branchOf(span, parentIds)]));
  // Each span points at an ancestor, to find the parent that would close a circle.
  const above = new Map<string, string>();
  const topOf = (id: string): string => {
    let top = id;
    while (above.has(top)) top = above.get(top)!;
    if (top !== id) above.set(id, top);
    return top;
  };
  const roots: Branch[] = [];
  for (const { span_id: id, parent_span_id: parentId = "" } of spans) {
    const parent = topOf(parentId) === id ? undefined : branches.get(parentId);
    (parent?.children ?? roots).push(branches.get(id)!);
    if (parent) above.set(id, parentId);
  }
  return roots;
}

function branchOf(span: Span, parentIds: Set<string | undefined>): Branch {
  const fromMs = Date.parse(span.start_time);
  // A span with no end may be a moment's event, or have been abandoned: it is drawn as a point.
  const toMs = span.end_time ? Date.parse(span.end_time) : fromMs;
  const tokens = tokensOf(span.usage);
  const isWait = /wait|sleep|ask/.test(span.kind.replace("task", ""));
  const kind = parentIds.has(span.span_id) ? "group" : isWait ? "wait" : "work";
  return {
    key: span.span_id,
    name: span.name,
    note: [span.model, tokens > 0 && `${compact(tokens)} tokens`].filter(Boolean).join(" · "),
    standing: span.status,
    fromMs,
    toMs,
    costUsd: span.cost?.total_cost,
    bars: [{ kind, standing: span.status, fromMs, toMs }],
    children: [],
  };
}
