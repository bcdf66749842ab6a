import { type Signal, useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Summary, SummaryPage } from "../../protocol/replies/console.ts";
import { get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";
import { MAX_NEW_ROWS } from "../parts/list_controls.tsx";
import { Status, statusOfRun } from "../parts/status.tsx";
import { Elapsed, When } from "../parts/time.tsx";
import { Activity } from "../run/activity.tsx";
import { href } from "../shell/router.ts";
import { listedRunIds } from "../shell/shortcuts.ts";
import { money, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";

interface RunQuery {
  q?: string;
  status?: string;
  definition_id?: string;
  cursor?: string;
  limit: number;
}

interface RunList {
  page: Resource<SummaryPage>;
  /** Runs that belong in the list, and are not shown yet. */
  newRows: Signal<Set<string>>;
}

export function useRunList(query: RunQuery): RunList {
  const newRows = useSignal(new Set<string>());
  const read = () =>
    get<SummaryPage>("/v1/api/run-summaries", { ...query, project: project.value });
  const page = useResource(() => {
    newRows.value = new Set();
    return read();
  }, Object.values(query));

  useLive("runs", ({ runs, overflow }) => {
    if (runs.length === 0 && !overflow) return;
    page.update(async (shown) => {
      // Only the daemon can tell what a search finds, so rows are updated but none is added.
      if (!shown?.runs.length) return query.q ? shown : await read();
      const changed = overflow && !query.q ? [...(await read()).runs, ...runs] : runs;
      const byId = new Map(changed.map((run) => [run.run_id, run]));
      const listed = new Set(shown.runs.map((run) => run.run_id));
      const oldest = shown.page.has_more && !query.status
        ? shown.runs.map((run) => run.created_at).sort()[0]!
        : "";
      const arrived = changed.filter((run) =>
        !query.cursor && !query.q && !listed.has(run.run_id) && run.created_at >= oldest &&
        matches(run, query)
      );
      const ids = [...newRows.value, ...arrived.map((run) => run.run_id)];
      newRows.value = new Set([...new Set(ids)].slice(0, MAX_NEW_ROWS));
      return { ...shown, runs: shown.runs.map((run) => byId.get(run.run_id) ?? run) };
    });
  });
  useLive("deleted", page.refresh);
  const shown = page.data.value;
  useEffect(() => void (listedRunIds.value = shown?.runs.map((run) => run.run_id) ?? []), [shown]);
  return { page, newRows };
}

function matches(run: Summary, { status, definition_id: definitionId }: RunQuery): boolean {
  return (!status || run.status === status) &&
    (!definitionId || run.definition_id === definitionId);
}

export function RunTable({ runs }: { runs: Summary[] }): JSX.Element {
  return (
    <table class={runs.some(({ title }) => title) ? "grid titled" : "grid"}>
      <thead>
        <tr>
          <th class="cell-status">Status</th>
          <th class="cell-name">Run</th>
          <th>Now</th>
          <th class="cell-figure">Cost</th>
          <th class="cell-figure">Duration</th>
          <th class="cell-when">Started</th>
        </tr>
      </thead>
      <tbody>{runs.map((run) => <RunRow key={run.run_id} run={run} />)}</tbody>
    </table>
  );
}

function RunRow({ run }: { run: Summary }): JSX.Element {
  return (
    <tr>
      <td class="cell-status">
        <Status of={statusOfRun(run)} />
      </td>
      <td class="cell-name">
        <a class="row-link row" href={href(["runs", run.run_id])} data-walk>
          {run.parent_run_id && <span class="muted" title="Started by another run">↳</span>}
          <span class="clip" title={run.title}>{plain(run.title ?? run.definition_id)}</span>
          {run.title && <span class="clip muted run-workflow">{plain(run.definition_id)}</span>}
          <span class="mono muted">{shortId(run.run_id)}</span>
        </a>
      </td>
      <td class="cell-text">
        <Activity run={run} brief />
      </td>
      <td class="cell-figure">{run.cost_usd > 0 && money(run.cost_usd)}</td>
      <td class="cell-figure wide-only">
        <Elapsed from={run.created_at} to={run.ended_at} />
      </td>
      <td class="cell-when">
        <When at={run.created_at} />
      </td>
    </tr>
  );
}
