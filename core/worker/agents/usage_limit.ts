// Usage limits, for an agent that passes on the provider's error text but none of the headers.

import type { TurnOutcome } from "./backend.ts";

const LIMIT =
  /^429\b|\b429 status|"code":\s*429|usage.?limit|rate.?limit|too many requests|RESOURCE_EXHAUSTED|allowance reached/i;
/** OpenAI answers 429 to a request that is larger than a whole minute's allowance. */
const NEVER_RESETS = /request too large/i;

const DELAYS = [
  { pattern: /(?:try again|retry) in ~?([\d.]+) ?min/i, unitMs: 60_000 },
  { pattern: /(?:(?:try again|retry) in|Server requested) ([\d.]+) ?s/i, unitMs: 1000 },
  { pattern: /"resets_in_seconds":\s*(\d+)/, unitMs: 1000 },
];
const MAX_DELAY_MS = 366 * 24 * 3_600_000;

export function usageLimitIn(
  message: string,
  modelKey: string,
  nowMs: number,
): TurnOutcome | undefined {
  if (!LIMIT.test(message) || NEVER_RESETS.test(message)) return undefined;
  const delayMs = DELAYS.map(({ pattern, unitMs }) => Number(pattern.exec(message)?.[1]) * unitMs)
    .find((ms) => ms <= MAX_DELAY_MS);
  const resetsAtMs = delayMs === undefined ? undefined : nowMs + Math.ceil(delayMs);
  return { kind: "usage_limit", message, resetsAtMs, modelKey };
}
