// Days in a reader's time zone, and the ways in which people write the ends of a range of time.

import { parseDuration, parseInstant } from "./duration.ts";
import { DAY_MS } from "./limits.ts";

const DATE = /^\d{4}-\d\d-\d\d$/;

export function isTimeZone(name: string): boolean {
  try {
    dayOf(0, name);
    return true;
  } catch {
    return false;
  }
}

/** A day is not always 24 hours long, and does not always begin at midnight. */
export function dayOf(atMs: number, timeZone: string): { date: string; endMs: number } {
  const date = dateAt(atMs, timeZone);
  return { date: date.toString(), endMs: startOf(date.add({ days: 1 }), timeZone) };
}

/**
 * The start or end of a range, written as an instant, a date or a time ago. A date is inside the
 * range at either end. A start of `7d` takes in today and the six days before it, all of them whole.
 * Unset if the text is none of those.
 */
export function parseRangeEnd(
  text: string,
  end: "since" | "until",
  nowMs: number,
  timeZone: string,
): number | undefined {
  if (DATE.test(text) && parseInstant(`${text}T00:00:00Z`) !== undefined) {
    return startOf(Temporal.PlainDate.from(text).add({ days: end === "until" ? 1 : 0 }), timeZone);
  }
  const agoMs = parseDuration(text);
  if (agoMs === undefined) return parseInstant(text);
  if (!/^\d+d$/.test(text)) return nowMs - agoMs;
  return startOf(dateAt(nowMs, timeZone).subtract({ days: agoMs / DAY_MS - 1 }), timeZone);
}

function dateAt(atMs: number, timeZone: string): Temporal.PlainDate {
  return Temporal.Instant.fromEpochMilliseconds(atMs).toZonedDateTimeISO(timeZone).toPlainDate();
}

function startOf(date: Temporal.PlainDate, timeZone: string): number {
  return date.toZonedDateTime(timeZone).epochMilliseconds;
}
