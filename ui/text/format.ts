import type { Usage } from "../../core/base/prices/usage.ts";

export { shortId } from "../../core/base/short_id.ts";

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const CENTS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });

const UNITS = [["d", 86_400_000], ["h", 3_600_000], ["m", 60_000], ["s", 1000]] as const;

export const count = (amount: number): string => WHOLE.format(amount);

export const compact = (amount: number): string => COMPACT.format(amount);

export function plural(amount: number, one: string, many = `${one}s`): string {
  return `${count(amount)} ${amount === 1 ? one : many}`;
}

export function money(costUsd: number): string {
  if (costUsd === 0 || costUsd >= 0.1) return CENTS.format(costUsd);
  return costUsd < 0.0001 ? "<$0.0001" : `$${costUsd.toFixed(costUsd < 0.01 ? 4 : 3)}`;
}

/** A span's sender may name any currency, so the others are shown by their code. */
export function moneyIn(currency: string, amount: number): string {
  return currency === "USD" ? money(amount) : `${SIGNIFICANT.format(amount)} ${currency}`;
}

/** Such as `340ms`, `4.2s` or `3m 20s`. */
export function duration(spanMs: number): string {
  if (spanMs < 999.5) return `${Math.max(0, Math.round(spanMs))}ms`;
  return spanMs < 9950 ? `${(spanMs / 1000).toFixed(1)}s` : roughly(spanMs, 2);
}

/** In at most that many of the largest units, down to seconds. */
export function roughly(spanMs: number, unitCount: number): string {
  const largest = UNITS.findIndex(([, unitMs]) => spanMs >= unitMs);
  if (largest < 0) return "0s";
  let restMs = spanMs;
  return UNITS.slice(largest, largest + unitCount).flatMap(([unit, unitMs]) => {
    const amount = Math.floor(restMs / unitMs);
    restMs %= unitMs;
    return amount > 0 ? `${amount}${unit}` : [];
  }).join(" ");
}

export function bytes(size: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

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
