import type { JSX } from "preact";
import type { Trace, TracePage } from "../../protocol/replies/traces.ts";
import { ENDPOINT, get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";
import { useThrottled } from "../api/throttle.ts";
import { Filter, MAX_NEW_ROWS, NewRowsButton, Pager, Search } from "../parts/list_controls.tsx";
import { EmptyState, Loaded, NoMatches } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { Elapsed, When } from "../parts/time.tsx";
import { href, pageLocation } from "../shell/router.ts";
import { Code } from "../text/code.tsx";
import { compact, money, plural, shortId, tokensOf } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { ScoreTags } from "./scores.tsx";
import { statusOfTrace } from "./span_tree.ts";

/** By parameter: its label, then its choices. */
const FILTERS: Record<string, [string, ...[value: string, name: string][]]> = {
  status: ["Status", ["", "Status"], ["ok", "OK"], ["error", "Error"], ["cancelled", "Cancelled"]],
  hours: ["Time", ["", "Time"], ["1", "Last hour"], ["24", "Last day"], ["168", "Last week"]],
  min_cost: ["Cost", ["", "Cost"], ["0.01", "From $0.01"], ["0.1", "From $0.10"], ["1", "From $1"]],
  score_below: ["Score", ["", "Score"], ["1", "Score below 1"], ["0.5", "Score below 0.5"]],
  sort: [
    "Order",
    ["", "Newest"],
    ["duration", "Slowest"],
    ["cost", "Costliest"],
    ["tokens", "Most tokens"],
  ],
};
const PAGE_ROWS = 50;
const HOUR_MS = 3_600_000;

export function TracesScreen(): JSX.Element {
  const { list, showNewRows } = useTraceList(pageLocation.value.params);
  return (
    <div class="screen">
      <div class="toolbar">
        <h1>Traces</h1>
        <Search label="Search traces" />
        <NewRowsButton
          amount={list.data.value?.arrivalCount ?? 0}
          noun="trace"
          onShow={showNewRows}
        />
        <div class="chips push">
          {Object.entries(FILTERS).map(([param, [label, ...options]]) => (
            <Filter key={param} label={label} param={param} options={options} />
          ))}
        </div>
      </div>
      <div class="scroller">
        <Loaded from={list} rows={12}>
          {({ traces, page }) =>
            traces.length > 0
              ? (
                <>
                  <TraceTable traces={traces} />
                  <Pager page={page} />
                </>
              )
              : Object.keys(pageLocation.value.params).length > 0
              ? <NoMatches what="traces" />
              : (
                <EmptyState icon="traces" title="No traces yet">
                  <p>Every run writes one. Other programs can send theirs by OpenTelemetry.</p>
                  <Code text={`export OTEL_EXPORTER_OTLP_ENDPOINT=${ENDPOINT}`} />
                </EmptyState>
              )}
        </Loaded>
      </div>
    </div>
  );
}

function TraceTable({ traces }: { traces: Trace[] }): JSX.Element {
  return (
    <table class="grid">
      <thead>
        <tr>
          <th class="cell-status">Status</th>
          <th class="cell-name">Name</th>
          <th>Spans and scores</th>
          <th class="cell-figure">Tokens</th>
          <th class="cell-figure">Cost</th>
          <th class="cell-figure">Duration</th>
          <th class="cell-when">Started</th>
        </tr>
      </thead>
      <tbody>
        {traces.map((trace) => (
          <tr key={trace.trace_id}>
            <td class="cell-status">
              <Status of={statusOfTrace(trace)} />
            </td>
            <td class="cell-name">
              <a class="row-link row" href={href(["traces", trace.trace_id])} data-walk>
                <span class="clip">{plain(trace.name)}</span>
                <span class="mono muted">{shortId(trace.trace_id)}</span>
              </a>
            </td>
            <td class="cell-text">
              {plural(trace.span_count, "span")}
              {trace.model_count > 0 && `, ${plural(trace.model_count, "model call")}`}
              {trace.error_count > 0 && `, ${plural(trace.error_count, "error")}`}{" "}
              <ScoreTags summary={trace.score_summary} />
            </td>
            <td class="cell-figure wide-only">
              {tokensOf(trace.usage) > 0 && compact(tokensOf(trace.usage))}
            </td>
            <td class="cell-figure">{!!trace.cost?.total_cost && money(trace.cost.total_cost)}</td>
            <td class="cell-figure wide-only">
              {trace.end_time && <Elapsed from={trace.start_time} to={trace.end_time} />}
            </td>
            <td class="cell-when">
              <When at={trace.start_time} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface TraceList extends TracePage {
  /** How many traces belong among these, and are not shown yet. */
  arrivalCount: number;
}

/** `params` go to the API as they are, so that its other filters can be linked to. */
function useTraceList(
  params: Record<string, string | undefined>,
): { list: Resource<TraceList>; showNewRows(): void } {
  const { hours, ...filters } = params;
  const read = (limit: number) =>
    get<TracePage>("/v1/api/traces", {
      from: Number(hours) ? new Date(Date.now() - Number(hours) * HOUR_MS) : undefined,
      ...filters,
      project: project.value,
      limit,
    });
  const readAfresh = async () => ({ ...await read(PAGE_ROWS), arrivalCount: 0 });
  const list = useResource<TraceList>(async (shown) => {
    const kept = shown?.traces.length && merged(shown, await read(PAGE_ROWS + MAX_NEW_ROWS));
    return kept && kept.traces.length > 0 ? kept : await readAfresh();
  }, [JSON.stringify(params)]);
  const refreshSoon = useThrottled(list.refresh);
  useLive("runs", ({ runs, overflow }) => (overflow || runs.length > 0) && refreshSoon());
  useLive("traces", refreshSoon);
  useLive("deleted", refreshSoon);
  return { list, showNewRows: () => list.update(readAfresh) };
}

/** Updates the rows that are shown, without reordering them. */
function merged(shown: TraceList, fresh: TracePage): TraceList {
  const byId = new Map(fresh.traces.map((trace) => [trace.trace_id, trace]));
  const listed = new Set(shown.traces.map((trace) => trace.trace_id));
  const last = fresh.traces.findLastIndex((trace) => listed.has(trace.trace_id));
  // What follows the last row that is shown belongs to the next page.
  const inReach = shown.page.has_more && last >= 0 ? fresh.traces.slice(0, last) : fresh.traces;
  return {
    page: shown.page,
    traces: shown.traces.flatMap((trace) =>
      byId.get(trace.trace_id) ?? (fresh.page.has_more ? trace : [])
    ),
    arrivalCount: inReach.filter((trace) => !listed.has(trace.trace_id)).length,
  };
}
