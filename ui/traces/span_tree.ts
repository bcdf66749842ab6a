import type { Usage } from "../../core/base/prices/usage.ts";
import type { Span, Trace } from "../../protocol/replies/traces.ts";
import type { DisplayStatus } from "../parts/status.tsx";
import type { TreeNode } from "../parts/waterfall.tsx";
import { compact, moneyIn, tokensOf } from "../text/format.ts";
import { plain } from "../text/plain.ts";

const WAIT_KIND = /^workflow_(wait|sleep)/;

export function spanTree(spans: Span[]): TreeNode[] {
  const parentIds = new Set(spans.map((span) => span.parent_span_id));
  const branches = new Map(spans.map((span) => [span.span_id, nodeOfSpan(span, parentIds)]));
  // Each span points at an ancestor, to find the parent that would close a circle.
  const above = new Map<string, string>();
  const topOf = (id: string): string => {
    let top = id;
    while (above.has(top)) top = above.get(top)!;
    if (top !== id) above.set(id, top);
    return top;
  };
  const roots: TreeNode[] = [];
  for (const { span_id: id, parent_span_id: parentId = "" } of spans) {
    const parent = topOf(parentId) === id ? undefined : branches.get(parentId);
    (parent?.children ?? roots).push(branches.get(id)!);
    if (parent) above.set(id, parentId);
  }
  return roots;
}

/** What a step was charged is among its attributes, in dollars. `cost` is ready to show. */
export function spendOf({ usage, cost, attributes }: Span): { usage?: Usage; cost?: string } {
  const reported = typeof attributes?.step_key === "string" ? attributes : {};
  const amount = cost?.total_cost ?? Number(reported.cost_usd);
  return {
    usage: usage ?? reported.usage as Usage | undefined,
    cost: amount ? plain(moneyIn(cost?.currency ?? "USD", amount)) : undefined,
  };
}

export function statusOfTrace(trace: Trace): DisplayStatus {
  if (trace.is_complete) return trace.status;
  if (trace.open_span_count > 0) return "running";
  return trace.status === "error" ? "error" : "rootless";
}

export function statusOfSpan(span: Span): DisplayStatus {
  if (span.end_time || span.is_event || span.status !== "unset") return span.status;
  return WAIT_KIND.test(span.kind) ? "waiting" : "running";
}

function nodeOfSpan(span: Span, parentIds: Set<string | undefined>): TreeNode {
  const status = statusOfSpan(span);
  const fromMs = Date.parse(span.start_time);
  const toMs = status === span.status ? Date.parse(span.end_time ?? span.start_time) : undefined;
  const { usage, cost } = spendOf(span);
  const tokens = tokensOf(usage) > 0 && `${compact(tokensOf(usage))} tokens`;
  const isGroup = parentIds.has(span.span_id) && span.kind !== "model_generation";
  const kind = WAIT_KIND.test(span.kind) ? "wait" : isGroup ? "group" : "work";
  return {
    key: span.span_id,
    name: span.name,
    note: [span.model !== span.name && span.model, tokens].filter(Boolean).join(" · "),
    status,
    fromMs,
    toMs,
    costText: cost,
    bars: [{ kind, status, fromMs, toMs }],
    children: [],
  };
}
