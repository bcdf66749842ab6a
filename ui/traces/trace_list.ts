import type { TracePage } from "../../protocol/replies/traces.ts";
import { get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";
import { MAX_NEW_ROWS } from "../parts/new_rows_button.tsx";
import { useThrottled } from "./throttle.ts";

const PAGE_ROWS = 50;
const HOUR_MS = 3_600_000;

interface TraceList extends TracePage {
  /** How many traces belong among these, and are not shown yet. */
  arrivalCount: number;
}

/** `params` go to the API as they are, so that its other filters can be linked to. */
export function useTraceList(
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
