// Where a moment lies on a timeline whose long waits are folded up, so that the work stays legible.

export type Interval = { fromMs: number; toMs: number };

export interface TimeScale {
  /** From 0 to 100. */
  percentAt(atMs: number): number;
  /** The time at that position. */
  msAt(percent: number): number;
  folds: Interval[];
}

const SHORTEST_FOLD_MS = 2000;
const MAX_FOLDS = 8;
/** A fold's width, as a share of all that is not folded. */
const FOLD_SHARE = 0.12;

const MIN_TICK_GAP_PERCENT = 14;
const ROUND_STRIDES_MS = [1, 1000, 60_000, 3_600_000].flatMap((unitMs) =>
  (unitMs === 1 ? [1, 2, 5, 10, 20, 50, 100, 200, 500] : [1, 2, 5, 10, 20, 30]).map((times) =>
    times * unitMs
  )
);

export function timeScale(whole: Interval, work: Interval[]): TimeScale {
  const gaps = gapsIn(whole, work);
  const wholeMs = lengthMs(whole);
  const workMs = wholeMs - totalMs(gaps);
  const folds = gaps.filter((gap) => lengthMs(gap) > Math.max(SHORTEST_FOLD_MS, workMs))
    .sort((a, b) => lengthMs(b) - lengthMs(a)).slice(0, MAX_FOLDS)
    .sort((a, b) => a.fromMs - b.fromMs);
  const foldMs = Math.max(1, (wholeMs - totalMs(folds)) * FOLD_SHARE);

  const moments = [whole.fromMs];
  const places = [0];
  const reach = (atMs: number, widthMs = atMs - moments.at(-1)!) => {
    places.push(places.at(-1)! + widthMs);
    moments.push(atMs);
  };
  for (const fold of folds) {
    reach(fold.fromMs);
    reach(fold.toMs, foldMs);
  }
  reach(whole.toMs);
  const percents = places.map((place) => 100 * place / (places.at(-1) || 1));
  return {
    folds,
    percentAt: (atMs) => interpolate(moments, percents, atMs),
    msAt: (percent) => interpolate(percents, moments, percent),
  };
}

/** Round times from `originMs`, up to the first fold: past it they would all read the same. */
export function ticksOf({ folds, msAt, percentAt }: TimeScale, originMs: number): number[] {
  const endPercent = folds[0] ? percentAt(folds[0].fromMs) : 100;
  const roomMs = msAt(MIN_TICK_GAP_PERCENT) - msAt(0);
  const strideMs = ROUND_STRIDES_MS.find((roundMs) => roundMs >= roomMs) ?? roomMs;
  const firstMs = originMs + Math.floor((msAt(0) - originMs) / strideMs + 0.99) * strideMs;
  return Array.from({ length: 7 }, (_, index) => firstMs + index * strideMs)
    .filter((atMs) => percentAt(atMs) < endPercent - MIN_TICK_GAP_PERCENT / 2);
}

function gapsIn(whole: Interval, work: Interval[]): Interval[] {
  const gaps: Interval[] = [];
  let reachedMs = whole.fromMs;
  const ending = { fromMs: whole.toMs, toMs: whole.toMs };
  for (const { fromMs, toMs } of [...work.toSorted((a, b) => a.fromMs - b.fromMs), ending]) {
    if (fromMs > reachedMs) gaps.push({ fromMs: reachedMs, toMs: fromMs });
    reachedMs = Math.max(reachedMs, toMs);
  }
  return gaps;
}

function interpolate(xs: number[], ys: number[], x: number): number {
  const next = xs.findIndex((bound) => bound > x);
  if (next <= 0) return ys.at(next)!;
  const share = (x - xs[next - 1]!) / (xs[next]! - xs[next - 1]!);
  return ys[next - 1]! + share * (ys[next]! - ys[next - 1]!);
}

export function lengthMs({ fromMs, toMs }: Interval): number {
  return toMs - fromMs;
}

function totalMs(intervals: Interval[]): number {
  return intervals.reduce((sumMs, interval) => sumMs + lengthMs(interval), 0);
}
