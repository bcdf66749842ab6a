import type { JSX } from "preact";
import type { Trace } from "../../protocol/replies/traces.ts";
import { ENDPOINT } from "../api/client.ts";
import { NewRowsButton } from "../parts/new_rows_button.tsx";
import { Filter, Search } from "../parts/filters.tsx";
import { Pager } from "../parts/pager.tsx";
import { EmptyState, Loaded, NoMatches } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { Elapsed, When } from "../parts/time.tsx";
import { href, pageLocation } from "../shell/router.ts";
import { Code } from "../text/code.tsx";
import { compact, money, plural, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { tokensOf } from "../text/tokens.ts";
import { ScoreTags } from "./scores.tsx";
import { statusOfTrace } from "./span_tree.ts";
import { useTraceList } from "./trace_list.ts";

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
