// What a project has spent, by workflow, day, model or person. It is read from sums, never from runs.

import type * as Reply from "../../protocol/replies/mod.ts";
import { dayOf, parseRangeEnd } from "../base/calendar.ts";
import { rfc3339 } from "../base/clock.ts";
import { pacer } from "../base/event_loop.ts";
import { matchesGlob } from "../base/glob.ts";
import { DAY_MS } from "../base/limits.ts";
import { roundUsd } from "../base/prices/usage.ts";
import { badField } from "../base/validation.ts";
import type { Core } from "../core.ts";
import { type Dimension, QUARTER_HOUR_MS, type Share } from "../store/spend.ts";
import type { Store } from "../store/store.ts";

/** Days that are summed in one query. */
const SLICE_MS = 32 * DAY_MS;
const NEVER_MS = Number.MAX_SAFE_INTEGER;

export interface SpendRequest {
  project: string;
  by: Reply.Spend["by"];
  since?: string;
  until?: string;
  timezone: string;
  /** Globs. */
  workflows?: string[];
  signal?: AbortSignal;
}

/** In whole quarters of an hour. `untilMs` is the first that is left out. */
type Range = { project: string; sinceMs: number; untilMs: number };

export async function readSpend(
  { store, clock }: Core,
  request: SpendRequest,
): Promise<Reply.Spend> {
  const { by, timezone, workflows } = request;
  if (workflows && by !== "day" && by !== "workflow") {
    throw badField(["workflows"], `cannot narrow the spend by ${by}, only by day or by workflow`);
  }
  const range = rangeOf(request, clock.nowMs());
  const shares = by === "day"
    ? await byDay(store, range, request)
    : (await byName(store, range, by, request.signal)).filter(isWanted(workflows));
  const rows = shares.map(({ name, usd }) => ({ name: name || undefined, cost_usd: roundUsd(usd) }))
    .filter((row) => row.cost_usd !== 0);
  return {
    by,
    since: request.since && rfc3339(range.sinceMs),
    until: request.until && rfc3339(range.untilMs),
    timezone,
    total_usd: sumOf(shares),
    rows: by === "day" ? rows : rows.sort((a, b) => b.cost_usd - a.cost_usd),
  };
}

function rangeOf(request: SpendRequest, nowMs: number): Range {
  const read = (end: "since" | "until") => {
    const text = request[end];
    if (text === undefined) return undefined;
    const atMs = parseRangeEnd(text, end, nowMs, request.timezone);
    if (atMs !== undefined) return Math.max(0, roundDown(atMs, QUARTER_HOUR_MS));
    throw badField([end], "must be a time ago, a date or a time, such as 7d, 12h or 2027-01-31");
  };
  const [sinceMs = 0, untilMs = NEVER_MS] = [read("since"), read("until")];
  if (untilMs < sinceMs) throw badField(["until"], "must not be before since");
  return { project: request.project, sinceMs, untilMs };
}

/** The whole days of UTC in the range come from their own sums, and only its two ends from quarters. */
async function byName(
  store: Store,
  { project, sinceMs, untilMs }: Range,
  dimension: Dimension,
  signal?: AbortSignal,
): Promise<Share[]> {
  const pace = pacer(signal);
  const sums = new Map<string, number>();
  const add = (period: "quarter_hour" | "day", sinceMs: number, untilMs: number) => {
    for (
      const { name, usd } of store.spend.shares.all({
        project,
        dimension,
        period,
        sinceMs,
        untilMs,
      })
    ) {
      sums.set(name, roundUsd((sums.get(name) ?? 0) + usd));
    }
  };
  const firstDayMs = Math.min(roundDown(sinceMs + DAY_MS - 1, DAY_MS), untilMs);
  const lastDayMs = Math.max(roundDown(untilMs, DAY_MS), firstDayMs);
  add("quarter_hour", sinceMs, firstDayMs);
  add("quarter_hour", lastDayMs, untilMs);
  const days = { project, dimension, period: "day", untilMs: lastDayMs } as const;
  for (
    let fromMs = firstDayMs, next;
    (next = store.spend.first.get({ ...days, sinceMs: fromMs }));
  ) {
    fromMs = Math.min(next.startMs + SLICE_MS, lastDayMs);
    add("day", next.startMs, fromMs);
    await pace();
  }
  return [...sums].map(([name, usd]) => ({ name, usd }));
}

/** Goes from each day with spend to the next, so an empty stretch costs nothing. */
async function byDay(
  store: Store,
  range: Range,
  { timezone, workflows, signal }: SpendRequest,
): Promise<Share[]> {
  const pace = pacer(signal);
  const quarters = { ...range, dimension: "total", period: "quarter_hour" } as const;
  const spentBetween = !workflows || workflows.includes("*")
    ? (sinceMs: number, untilMs: number) =>
      sumOf(store.spend.shares.all({ ...quarters, sinceMs, untilMs }))
    : spendOfWorkflows(store, range.project, workflows);
  const days: Share[] = [];
  for (
    let sinceMs = range.sinceMs, next;
    (next = store.spend.first.get({ ...quarters, sinceMs }));
  ) {
    const { date, endMs } = dayOf(next.startMs, timezone);
    const untilMs = Math.min(endMs, range.untilMs);
    // Time 0 holds what 0.1.0 knew of its deleted runs, which has no date.
    days.push({ name: next.startMs === 0 ? "" : date, usd: spentBetween(sinceMs, untilMs) });
    sinceMs = untilMs;
    await pace();
  }
  return days;
}

/**
 * Gives the function that sums a range. There is a row for each workflow in each quarter, so it reads
 * the nearest whole days of UTC, and corrects them by the quarters between each end and its midnight.
 */
function spendOfWorkflows(store: Store, project: string, globs: string[]) {
  const wanted = isWanted(globs);
  const sum = (period: "quarter_hour" | "day", sinceMs: number, untilMs: number) =>
    sumOf(
      store.spend.shares.all({ project, dimension: "workflow", period, sinceMs, untilMs })
        .filter(wanted),
    );
  const nearestMidnight = (atMs: number) => roundDown(atMs + DAY_MS / 2, DAY_MS);
  // One day's end is the next one's start.
  const corrections = new Map<number, number>();
  function correctionAt(atMs: number): number {
    const midnightMs = nearestMidnight(atMs);
    const usd = corrections.get(atMs) ??
      sum("quarter_hour", midnightMs, atMs) - sum("quarter_hour", atMs, midnightMs);
    corrections.set(atMs, usd);
    return usd;
  }
  return (sinceMs: number, untilMs: number) =>
    sum("day", nearestMidnight(sinceMs), nearestMidnight(untilMs)) +
    correctionAt(untilMs) - correctionAt(sinceMs);
}

function isWanted(globs: string[] | undefined): (share: Share) => boolean {
  return ({ name }) => !globs || globs.some((glob) => matchesGlob(name, glob));
}

function sumOf(shares: Share[]): number {
  return shares.reduce((sum, { usd }) => roundUsd(sum + usd), 0);
}

function roundDown(atMs: number, unitMs: number): number {
  return Math.floor(atMs / unitMs) * unitMs;
}
