import * as z from "zod";
import { DAY_MS, MAX_DURATION_MS } from "./limits.ts";

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };

export const MAX_DURATION_DAYS = MAX_DURATION_MS / DAY_MS;

/** Milliseconds in a text such as `90s` or `1h30m`, or `undefined` if it is no usable duration. */
export function parseDuration(text: string): number | undefined {
  const part = /(\d+(?:\.\d*)?|\.\d+)(ms|s|m|h|d)/y;
  let totalMs = 0;
  while (part.lastIndex < text.length) {
    const match = part.exec(text);
    if (!match) return undefined;
    totalMs += Number(match[1]) * UNIT_MS[match[2] as keyof typeof UNIT_MS];
  }
  if (totalMs <= 0 || totalMs > MAX_DURATION_MS) return undefined;
  return Math.max(1, Math.round(totalMs));
}

/** The last instant that fits the 64-bit nanoseconds of mcpd's clients. It stands for never. */
const LAST_INSTANT_MS = Date.UTC(2262, 3, 11, 23, 47, 16, 854);
const Rfc3339 = z.iso.datetime({ offset: true });

export function parseInstant(text: string): number | undefined {
  // RFC 3339 also allows lower case, and a space for the T.
  const iso = text.trim().toUpperCase().replace(" ", "T");
  return Rfc3339.safeParse(iso).success ? Math.min(Date.parse(iso), LAST_INSTANT_MS) : undefined;
}
