// Adds up a trace's tokens and costs so that each token counts once, in whatever order spans come.
//
// A span counts what it spent and what the spans below it count, with two exceptions:
//  - A step's attempt counts exactly what its run was charged for it, if anything.
//  - An agent's span often repeats the sum of its model calls, so it counts the larger of the two.
//
// Each span with spending below it has that sum stored, and a change is passed up its ancestors.

import { Usage, USAGE_DETAILS } from "../../base/prices/usage.ts";
import type { SpanHead } from "./spans.ts";
import type { Totals } from "./traces.ts";

/** Bounds one span's work, and ends a cycle of parents. Higher ancestors are not updated. */
const MAX_DEPTH = 64;

const COST_NAMES = new Set(["costs", "estimates", "input_cost", "output_cost", "total_cost"]);

/** What was stored of a trace before this change to it. */
export interface StoredSpend {
  headOf(spanId: string): SpanHead | undefined;
  spendBelow(spanId: string): Totals | undefined;
}

export class SpendTree {
  readonly #totals: Totals;
  readonly #stored: StoredSpend;
  readonly #nodes = new Map<string, Node>();
  readonly #changed = new Set<string>();

  /** It keeps the trace's `totals` up to date. */
  constructor(totals: Totals, stored: StoredSpend) {
    this.#totals = totals;
    this.#stored = stored;
  }

  /** Call before the span is stored. `replaced` is the one that had its id. */
  put(spanId: string, head: SpanHead, replaced?: SpanHead): void {
    // In a trace that has spent nothing, nothing is below any span.
    const { usages, costs } = this.#totals;
    const below = this.#nodes.get(spanId)?.below ??
      (usages || costs ? this.#stored.spendBelow(spanId) : undefined) ?? {};
    const [before, after] = [nodeOf(replaced, below), nodeOf(head, below)];
    const [countedBefore, countedAfter] = [countedBy(before), countedBy(after)];
    this.#nodes.set(spanId, after);
    if (before.parentId === after.parentId) {
      this.#passUp(after.parentId, addTotals(countedAfter, countedBefore, -1));
    } else {
      this.#passUp(before.parentId, addTotals({}, countedBefore, -1));
      this.#passUp(after.parentId, countedAfter);
    }
  }

  /** The sums to store, by span id. */
  changedBelow(): [spanId: string, spend: Totals][] {
    return [...this.#changed].map((spanId) => [spanId, this.#nodes.get(spanId)!.below]);
  }

  #passUp(spanId: string | undefined, change: Totals): void {
    for (let depth = 0; spanId !== undefined && depth < MAX_DEPTH; depth++) {
      if (!Object.values(change).some(Boolean)) return;
      const node: Node = this.#nodes.get(spanId) ??
        nodeOf(this.#stored.headOf(spanId), this.#stored.spendBelow(spanId) ?? {});
      this.#nodes.set(spanId, node);
      this.#changed.add(spanId);
      const countedBefore = countedBy(node);
      addTotals(node.below, change);
      change = addTotals(countedBy(node), countedBefore, -1);
      spanId = node.parentId;
    }
    addTotals(this.#totals, change);
  }
}

/** Changes `totals`, and gives it back. */
export function addTotals(totals: Totals, more: Totals, sign = 1): Totals {
  for (const [name, amount] of Object.entries(more)) {
    if (!amount) continue;
    const sum = (totals[name] ?? 0) + sign * amount;
    // Rounding removes the floating-point error that subtraction leaves.
    totals[name] = Number.isInteger(sum) ? sum : Math.round(sum * 1e10) / 1e10;
  }
  return totals;
}

interface Node {
  parentId?: string;
  role: "call" | "agent" | "attempt";
  own: Totals;
  below: Totals;
}

/** A span that has not arrived has no `head`. */
function nodeOf(head: SpanHead | undefined, below: Totals): Node {
  if (!head) return { role: "call", own: {}, below };
  const { parent_span_id: parentId, kind, attributes = {}, usage, cost } = head;
  const isAttempt = (kind === "workflow_step" || kind === "agent_run") &&
    attributes.step_key !== undefined && attributes.attempt !== undefined && !usage && !cost;
  if (!isAttempt) {
    return { parentId, role: kind === "agent_run" ? "agent" : "call", own: spendOf(head), below };
  }
  const { usage: reported, cost_usd: usd } = attributes;
  const own = spendOf({
    usage: reported === undefined ? undefined : Usage.safeParse(reported).data,
    cost: typeof usd === "number" && usd >= 0
      ? { currency: "USD", total_cost: usd, is_estimated: true }
      : undefined,
  });
  return { parentId, role: "attempt", own, below };
}

function countedBy({ role, own, below }: Node): Totals {
  if (role === "call") return addTotals({ ...own }, below);
  const isOwn = (count: string, amount: string) =>
    own[count] && (role === "attempt" || !below[count] || own[amount]! > (below[amount] ?? 0));
  const tokens = isOwn("usages", "total_tokens") ? own : below;
  // Where the costs agree, those below say more: their parts, and whether they are estimates.
  const agree = below.costs && own.total_cost === below.total_cost;
  const costs = isOwn("costs", "total_cost") && !agree ? own : below;
  return Object.fromEntries([
    ...Object.entries(tokens).filter(([name]) => !COST_NAMES.has(name)),
    ...Object.entries(costs).filter(([name]) => COST_NAMES.has(name)),
  ]);
}

function spendOf({ usage, cost }: Pick<SpanHead, "usage" | "cost">): Totals {
  const spend: Totals = {};
  if (usage) {
    spend.usages = 1;
    spend.input_tokens = usage.input_tokens ?? 0;
    spend.output_tokens = usage.output_tokens ?? 0;
    spend.total_tokens = usage.total_tokens ?? spend.input_tokens + spend.output_tokens;
    for (const side of USAGE_DETAILS) {
      for (const [name, tokens] of Object.entries(usage[side] ?? {})) {
        spend[`${side}.${name}`] = tokens ?? 0;
      }
    }
  }
  // There is no rate of exchange, so a cost in another currency stays on its span.
  if (cost?.currency === "USD") {
    const { input_cost = 0, output_cost = 0, total_cost } = cost;
    const estimates = Number(cost.is_estimated);
    Object.assign(spend, { costs: 1, estimates, input_cost, output_cost, total_cost });
  }
  return spend;
}
