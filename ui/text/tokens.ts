import type { Usage } from "../../core/base/prices/usage.ts";
import { count } from "./format.ts";

export function tokensOf(usage: Usage | undefined): number {
  return usage?.total_tokens ?? (usage?.input_tokens ?? 0) + (usage?.output_tokens ?? 0);
}

export function describeTokens(usage: Usage | undefined): string | undefined {
  if (!usage || tokensOf(usage) === 0) return undefined;
  const [input, output] = [usage.input_tokens ?? 0, usage.output_tokens ?? 0];
  const details = usage.input_details;
  if (input + output === 0) return count(tokensOf(usage));
  const cached = details?.cache_read ? ` (${count(details.cache_read)} cached)` : "";
  return `${count(input)} in${cached}, ${count(output)} out`;
}
