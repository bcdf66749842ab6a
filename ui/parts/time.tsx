import { signal } from "@preact/signals";
import type { JSX } from "preact";
import { duration, roughly } from "../text/format.ts";

const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

const tick = signal(0);
setInterval(() => document.hidden || tick.value++, 1000);

/** A component that calls this is drawn again every second. */
export function tickingNowMs(): number {
  tick.value;
  return Date.now();
}

/** Such as `5m ago` or `in 2h 10m`, with the exact time on hover. */
export function When({ at }: { at: string | number }): JSX.Element {
  const date = new Date(at);
  const aheadMs = date.getTime() - tickingNowMs();
  const words = aheadMs >= 1000
    ? `in ${roughly(aheadMs, 2)}`
    : aheadMs > -5000
    ? "just now"
    : `${roughly(-aheadMs, 1)} ago`;
  return <time dateTime={date.toISOString()} title={EXACT.format(date)}>{words}</time>;
}

export function ExactTime({ at }: { at: string }): JSX.Element {
  return <time dateTime={at}>{EXACT.format(new Date(at))}</time>;
}

/** Keeps counting up until it is given an end. */
export function Elapsed(
  { from, to }: { from: string | number; to?: string | number },
): JSX.Element {
  const fromMs = new Date(from).getTime();
  if (to === undefined) return <>{roughly(tickingNowMs() - fromMs, 2)}</>;
  return <>{duration(new Date(to).getTime() - fromMs)}</>;
}
