// Spend by day as bars, under a line for each limit. A table below it has the same figures.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import type { Spend } from "../../protocol/replies/spend.ts";
import { money, plural } from "../text/format.ts";

const DAY_MS = 86_400_000;
/** A date has no time zone, so it is read and written in UTC. */
const DATE = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});

export interface LimitLine {
  label: string;
  usd: number;
  /** Whether no day may pass it. The line of a week's or a month's limit is only an even pace. */
  isDaily: boolean;
}

interface Day {
  label: string;
  usd: number;
  /** Whether it reached a daily limit. */
  isAtLimit: boolean;
}

interface ChartProps {
  spend: Spend;
  dayCount: number;
  lines: LimitLine[];
}

export function DayChart(props: ChartProps): JSX.Element {
  const { lines } = props;
  const days = daysOf(props);
  const pointedAt = useSignal<number | undefined>(undefined);
  const highest = days.reduce((most, day) => day.usd > most.usd ? day : most);
  const topUsd = roundUp(Math.max(highest.usd, ...lines.map(({ usd }) => usd)) || 1);
  const percent = (usd: number) => `${100 * usd / topUsd}%`;
  const shown = days[pointedAt.value ?? -1] ?? days.at(-1)!;
  const summary = [
    `Spend on each of ${plural(days.length, "day")}.`,
    highest.usd > 0 && `The highest was ${money(highest.usd)}, on ${highest.label}.`,
    lines.some(({ isDaily }) => isDaily) &&
    `${plural(days.filter(({ isAtLimit }) => isAtLimit).length, "day")} reached a limit.`,
  ];
  return (
    <div class="stack">
      <p class="row wrap muted">
        {shown.label} <b class="number chart-figure">{money(shown.usd)}</b>
        {shown.isAtLimit && "reached the limit"}
        <span class="push" />
        {lines.map(({ label }) => <span key={label} class="chart-key">{label}</span>)}
      </p>
      <div class="chart" role="img" aria-label={summary.filter(Boolean).join(" ")}>
        <div class="chart-scale number">
          {[topUsd, topUsd / 2, 0].map((usd) => <span key={usd}>{money(usd)}</span>)}
        </div>
        <div class="chart-plot" onMouseLeave={() => pointedAt.value = undefined}>
          {days.map((day, index) => (
            <div
              key={index}
              class="chart-day"
              onPointerEnter={() => pointedAt.value = index}
            >
              {day.usd > 0 && (
                <div
                  class={day.isAtLimit ? "amber" : "blue"}
                  style={{ height: percent(day.usd) }}
                />
              )}
            </div>
          ))}
          {lines.map(({ label, usd }) => (
            <div key={label} class="chart-limit" style={{ bottom: percent(usd) }} />
          ))}
        </div>
        <div class="chart-dates">
          {[0, days.length >> 1, -1].map((at) => <span key={at}>{days.at(at)!.label}</span>)}
        </div>
      </div>
      <details>
        <summary>Days as a table</summary>
        <table class="shares">
          <thead>
            <tr>
              <th>Day</th>
              <th class="number">Cost</th>
            </tr>
          </thead>
          <tbody>
            {days.toReversed().map(({ label, usd, isAtLimit }, index) => (
              <tr key={index}>
                <th scope="row">{label}{isAtLimit && ", reached the limit"}</th>
                <td class="number">{money(usd)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </details>
    </div>
  );
}

/** The reply has only the days that spent something. */
function daysOf({ spend: { since, timezone, rows }, dayCount, lines }: ChartProps): Day[] {
  // Swedish writes a date as the API does.
  const firstMs = Date.parse(new Date(since!).toLocaleDateString("sv", { timeZone: timezone }));
  const spent = new Map(rows.map((row) => [row.name, row.cost_usd]));
  return Array.from({ length: dayCount }, (_, index) => {
    const date = new Date(firstMs + index * DAY_MS);
    const usd = spent.get(date.toISOString().slice(0, 10)) ?? 0;
    const isAtLimit = lines.some((line) => line.isDaily && usd >= line.usd);
    return { label: DATE.format(date), usd, isAtLimit };
  });
}

/** To a figure that is round, and whose half is too. */
function roundUp(usd: number): number {
  const unit = 10 ** Math.floor(Math.log10(usd));
  return unit * ([1.2, 1.6, 2, 3, 4, 6, 8, 10].find((times) => times * unit >= usd * 1.05) ?? 12);
}
