const LONGEST_WAIT_MS = 3_600_000;

/** How long a reply's `Retry-After` asks us to wait, in seconds or as a date. At most an hour. */
export function retryAfterMs(headers: Headers, nowMs: number): number {
  const text = headers.get("retry-after") ?? "";
  const waitMs = /^\d+(\.\d+)?$/.test(text)
    ? Number(text) * 1000
    : Date.parse(text.endsWith("GMT") ? text : "") - nowMs;
  return waitMs > 0 ? Math.min(Math.ceil(waitMs), LONGEST_WAIT_MS) : 0;
}
