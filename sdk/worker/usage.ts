import { readUsage } from "../../core/base/prices/provider_usage.ts";
import { fromWire } from "../casing.ts";
import type { Usage } from "../types/runs.ts";

/** The daemon derives these if they are absent, so they are summed only if every part has them. */
const DERIVED_COUNTS = ["totalTokens", "text"];

/** Providers count differently, so each part is put in our shape before the parts are added up. */
export function usageOf(reported: object): Usage {
  return fromWire(readUsage(reported));
}

/** A step is priced as one model: where its parts name several, the one that used most tokens. */
export function sumUsage(parts: Usage[]): Usage | undefined {
  if (parts.length <= 1) return parts[0];
  const tokensByModel = new Map<string | undefined, number>();
  for (const { model, inputTokens = 0, outputTokens = 0 } of parts) {
    tokensByModel.set(model, (tokensByModel.get(model) ?? 0) + inputTokens + outputTokens);
  }
  const tokensOf = ({ model }: Usage): number => model ? tokensByModel.get(model) ?? 0 : -1;
  const { model, provider } = parts.reduce((a, b) => tokensOf(b) > tokensOf(a) ? b : a);
  const unread = parts.find((part) => part.unread)?.unread;
  return { ...sumCounts(parts), model, provider, unread };
}

function sumCounts(parts: object[]): Record<string, unknown> {
  const sums: Record<string, unknown> = {};
  for (const name of new Set(parts.flatMap(Object.keys))) {
    const values = parts.map((part): unknown => Reflect.get(part, name));
    const counts = values.filter((value) => typeof value === "number");
    if (values.some((value) => value instanceof Object)) {
      sums[name] = sumCounts(values.map((value) => Object(value)));
    } else if (counts.length >= (DERIVED_COUNTS.includes(name) ? parts.length : 1)) {
      sums[name] = counts.reduce((sum, count) => sum + count);
    }
  }
  return sums;
}
