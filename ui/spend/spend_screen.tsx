import type { JSX } from "preact";
import { describeScope } from "../../protocol/limit_text.ts";
import type { Limit } from "../../protocol/replies/limits.ts";
import type { Spend } from "../../protocol/replies/spend.ts";
import { get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { useThrottled } from "../api/throttle.ts";
import { LimitMeter } from "../limits/limits_screen.tsx";
import { Section } from "../parts/facts.tsx";
import { Filter } from "../parts/list_controls.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { When } from "../parts/time.tsx";
import { href, hrefWith, pageLocation } from "../shell/router.ts";
import { money, plural } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { DayChart, type LimitLine } from "./day_chart.tsx";

const DAY_COUNTS = [7, 30, 90, 365];
const DAYS_IN = { day: 1, week: 7, month: 30 };
const MAX_ROWS = 12;
const MAX_METERS = 3;

interface Report {
  limits: Limit[];
  /** The limit whose workflows alone are shown, if any. */
  chosen?: Limit;
  byDay: Spend;
  breakdowns: Spend[];
}

export function SpendScreen(): JSX.Element {
  const { days, limit } = pageLocation.value.params;
  const dayCount = DAY_COUNTS.find((count) => `${count}` === days) ?? 30;
  const report = useResource(() => readReport(dayCount, limit), [dayCount, limit]);
  useLive("runs", useThrottled(report.refresh));
  const choices = report.data.value?.limits.filter(isOfWorkflows) ?? [];
  return (
    <div class="screen">
      <div class="toolbar">
        <h1>Spend</h1>
        <nav class="chips" aria-label="Period">
          {DAY_COUNTS.map((count) => (
            <a key={count} href={hrefWith({ days: count })} aria-current={count === dayCount}>
              {count} days
            </a>
          ))}
        </nav>
        <span class="push" />
        {choices.length > 0 && (
          <Filter
            label="Limit"
            param="limit"
            options={[
              ["", "All spend"],
              ...choices.map(({ name }) => [name, `Under ${name}`] as const),
            ]}
          />
        )}
      </div>
      <div class="scroller" tabIndex={0}>
        <Loaded from={report}>{(read) => <Overview {...read} dayCount={dayCount} />}</Loaded>
      </div>
    </div>
  );
}

/** A limit that steps join by name, or that has `per`, is over no sum that the chart can show. */
function isOfWorkflows({ workflows, per }: Limit): boolean {
  return workflows.length > 0 && per === undefined;
}

async function readReport(dayCount: number, limitName?: string): Promise<Report> {
  const all = await get<Limit[]>("/v1/api/limits", { project: project.value });
  const limits = all.filter(({ usd }) => usd !== undefined);
  const chosen = limits.filter(isOfWorkflows).find(({ name }) => name === limitName);
  const read = (by: Spend["by"]) =>
    get<Spend>("/v1/api/spend", {
      project: project.value,
      by,
      since: `${dayCount}d`,
      timezone: chosen?.timezone ?? new Intl.DateTimeFormat().resolvedOptions().timeZone,
      workflows: chosen?.workflows.join(","),
    });
  const groupings = chosen ? ["workflow"] as const : ["workflow", "model", "person"] as const;
  const [byDay, ...breakdowns] = await Promise.all([read("day"), ...groupings.map(read)]);
  return { limits, chosen, byDay, breakdowns };
}

function Overview(
  { limits, chosen, byDay, breakdowns, dayCount }: Report & { dayCount: number },
): JSX.Element {
  if (byDay.rows.length === 0 && limits.length === 0) {
    return (
      <EmptyState icon="spend" title={`Nothing was spent in the last ${dayCount} days`}>
        <p>Agents' turns are counted here, and the steps that report their usage.</p>
      </EmptyState>
    );
  }
  const drawn = chosen
    ? [chosen]
    : limits.filter((limit) => isOfWorkflows(limit) && limit.workflows.includes("*"));
  return (
    <div class="page spend stack loose">
      <section class="card stack tight">
        <div class="row wrap spread">
          <h2 class="title">
            {money(byDay.total_usd)} <span class="muted chart-period">in {dayCount} days</span>
          </h2>
          <span class="hint">Days are those of {byDay.timezone}</span>
        </div>
        <DayChart
          spend={byDay}
          dayCount={dayCount}
          lines={drawn.map((limit) => lineOf(limit, byDay))}
        />
      </section>
      {limits.length > 0 && (
        <Section title="Limits">
          <ul class="spend-columns">
            {limits.map((limit) => <LimitCard key={limit.name} limit={limit} />)}
          </ul>
        </Section>
      )}
      <div class="spend-columns">
        {breakdowns.map((spend) =>
          spend.rows.length > 0 && <Breakdown key={spend.by} {...spend} />
        )}
      </div>
    </div>
  );
}

function lineOf({ name, usd = 0, period = "day", timezone }: Limit, shown: Spend): LimitLine {
  const dailyUsd = usd / DAYS_IN[period];
  const pace = period === "day" ? "" : `, or ${money(dailyUsd)} a day`;
  return {
    label: `${name}: ${money(usd)} a ${period}${pace}`,
    usd: dailyUsd,
    // One of the reader's days may hold parts of two of the limit's.
    isDaily: period === "day" && timezone === shown.timezone,
  };
}

function LimitCard({ limit }: { limit: Limit }): JSX.Element {
  return (
    <li class="card stack tight">
      <div class="row spread">
        <a class="clip" href={href(["limits"])}>
          <b>{limit.name}</b>
        </a>
        <span class="hint">
          Resets <When at={limit.resets_at!} />
        </span>
      </div>
      {limit.uses.filter(({ kind }) => kind === "usd").slice(0, MAX_METERS)
        .map((use) => <LimitMeter key={use.per_value} limit={limit} use={use} />)}
      <span class="hint verbatim">{describeScope(limit)}</span>
    </li>
  );
}

function Breakdown({ by, rows, total_usd: totalUsd }: Spend): JSX.Element {
  const rest = rows.slice(MAX_ROWS);
  const restUsd = rest.reduce((sum, row) => sum + row.cost_usd, 0);
  const row = (name: JSX.Element | string, usd: number, key?: string) => (
    <tr key={key}>
      <th scope="row" class="clip">{name}</th>
      <td class="number muted">{Math.round(100 * usd / totalUsd)}%</td>
      <td class="number">{money(usd)}</td>
    </tr>
  );
  const nameOf = (name?: string) =>
    name === undefined
      ? <span class="muted">Unknown</span>
      : by === "workflow"
      ? <a href={href(["runs"], { workflow: name })}>{plain(name)}</a>
      : <span title={plain(name)}>{plain(name)}</span>;
  return (
    <table class="shares">
      <thead>
        <tr>
          <th>By {by}</th>
          <th class="number">Share</th>
          <th class="number">Cost</th>
        </tr>
      </thead>
      <tbody>
        {rows.slice(0, MAX_ROWS).map(({ name, cost_usd }) => row(nameOf(name), cost_usd, name))}
        {rest.length > 0 && row(plural(rest.length, "other"), restUsd)}
      </tbody>
    </table>
  );
}
