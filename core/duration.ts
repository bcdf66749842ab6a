const DAY_MS = 86_400_000;
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };

export const MAX_DURATION_DAYS = 3650;

/** Milliseconds in a text such as `90s` or `1h30m`, or `undefined` if it is no usable duration. */
export function parseDuration(text: string): number | undefined {
  const part = /(\d+(?:\.\d*)?|\.\d+)(ms|s|m|h|d)/y;
  let totalMs = 0;
  while (part.lastIndex < text.length) {
    const match = part.exec(text);
    if (!match) return undefined;
    totalMs += Number(match[1]) * UNIT_MS[match[2] as keyof typeof UNIT_MS];
  }
  if (totalMs <= 0 || totalMs > MAX_DURATION_DAYS * DAY_MS) return undefined;
  return Math.max(1, Math.round(totalMs));
}
