import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Score, Span, TraceDetail } from "../../protocol/replies/traces.ts";
import { find, path, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { useThrottled } from "../api/throttle.ts";
import { CopyButton } from "../parts/buttons.tsx";
import { Facts, ValueSection } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { InspectorPanel, Split } from "../parts/split.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { Elapsed, ExactTime, When } from "../parts/time.tsx";
import { Waterfall } from "../parts/waterfall.tsx";
import { listHref } from "../shell/scroll_restoration.ts";
import { href, hrefWith, pageLocation, replace } from "../shell/router.ts";
import { count, describeTokens, money } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { Scores, ScoreTags } from "./scores.tsx";
import { spanTree, spendOf, statusOfSpan, statusOfTrace } from "./span_tree.ts";

export function TraceScreen({ traceId }: { traceId: string }): JSX.Element {
  const query = { include: "scores", project: project.value };
  const detail = useResource(() => find<TraceDetail>(path`/v1/api/traces/${traceId}`, query), [
    traceId,
  ]);
  useLive("runs", ({ runs, overflow }) => {
    const mayBeAmongThem = overflow && !detail.data.value?.trace.is_complete;
    if (mayBeAmongThem || runs.some((run) => run.trace_id === traceId)) detail.refresh();
  });
  // The event names no trace, and each read is audited, so a finished trace is left alone.
  const refreshSoon = useThrottled(detail.refresh);
  useLive("traces", () => detail.data.value?.trace.is_complete || refreshSoon());
  return (
    <Loaded from={detail}>
      {(found) =>
        found
          ? <TraceView detail={found} onRefresh={detail.refresh} />
          : (
            <EmptyState icon="traces" title="This trace is not here">
              <p>No span of it has arrived yet, or it was left out by sampling, or deleted.</p>
            </EmptyState>
          )}
    </Loaded>
  );
}

function TraceView({ detail, onRefresh }: { detail: TraceDetail; onRefresh(): void }): JSX.Element {
  const { trace, spans, scores = [] } = detail;
  const roots = useMemo(() => spanTree(spans), [spans]);
  const chosenId = pageLocation.value.params.span;
  const span = spans.find(({ span_id: id }) => id === (chosenId ?? roots[0]?.key));
  const runId = trace.correlation.run_id;
  const costUsd = trace.cost?.total_cost;
  const ownScores = scores.filter(({ span_id: id = roots[0]?.key }) => id === span?.span_id);
  return (
    <div class="screen">
      <div class="head">
        <div class="row wrap">
          <a class="crumb" href={listHref("traces")}>Traces</a>
          <h1 class="title clip">{plain(trace.name)}</h1>
          <Status of={statusOfTrace(trace)} />
          <span class="push row actions">
            <button type="button" class="button" onClick={onRefresh}>
              <Icon name="retry" />
              <span>Refresh</span>
            </button>
            {runId && (
              <a class="button" href={href(["runs", runId])}>
                <Icon name="runs" />Run
              </a>
            )}
          </span>
        </div>
        <Facts
          inline
          of={{
            Started: <When at={trace.start_time} />,
            Duration: trace.end_time && <Elapsed from={trace.start_time} to={trace.end_time} />,
            Cost: costUsd && money(costUsd),
            Tokens: describeTokens(trace.usage),
            Spans: count(trace.span_count),
            Scores: trace.score_summary && <ScoreTags summary={trace.score_summary} />,
            Id: (
              <>
                <span class="mono clip">{trace.trace_id}</span>
                <CopyButton text={trace.trace_id} label="Copy the id" />
              </>
            ),
          }}
        />
        {!trace.root_span_id && trace.open_span_count === 0 && (
          <p class="muted">
            These spans have ended, but their root has not arrived. Its sender may still be at work,
            or may never send it.
          </p>
        )}
      </div>
      <Split
        inspector={span && <SpanInspector key={span.span_id} span={span} scores={ownScores} />}
        onDismiss={chosenId ? () => replace(hrefWith({ span: undefined })) : undefined}
      >
        <Waterfall
          label="Spans"
          roots={roots}
          originMs={Date.parse(trace.start_time)}
          selectedKey={span?.span_id}
          onSelect={(id) => replace(hrefWith({ span: id }))}
        />
      </Split>
    </div>
  );
}

function SpanInspector({ span, scores }: { span: Span; scores: Score[] }): JSX.Element {
  const { error, attributes = {}, metadata = {} } = span;
  const { usage, cost } = spendOf(span);
  return (
    <InspectorPanel title={span.name} status={statusOfSpan(span)}>
      {error && <p class="notice red verbatim">{plain(error.message)}</p>}
      <Facts
        of={{
          Kind: plain(span.kind),
          Entity: plain([span.entity_kind, span.entity_name ?? span.entity_id].join(" ").trim()),
          Model: span.model && plain(span.model),
          Started: <ExactTime at={span.start_time} />,
          Duration: span.end_time && <Elapsed from={span.start_time} to={span.end_time} />,
          Tokens: describeTokens(usage),
          Cost: cost,
        }}
      />
      <Scores scores={scores} />
      <ValueSection title="Stack" value={error?.stack} />
      <ValueSection title="Input" value={span.input} />
      <ValueSection title="Output" value={span.output} />
      <ValueSection title="Model parameters" value={span.model_parameters} />
      <ValueSection title="Links" value={span.links} />
      {Object.keys(attributes).length > 0 && <ValueSection title="Attributes" value={attributes} />}
      {Object.keys(metadata).length > 0 && <ValueSection title="Metadata" value={metadata} />}
    </InspectorPanel>
  );
}
