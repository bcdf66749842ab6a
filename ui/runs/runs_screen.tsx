import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Status as RunStatus } from "../../protocol/fields.ts";
import type { Counts, SummaryPage } from "../../protocol/replies/console.ts";
import { ENDPOINT, get, project } from "../api/client.ts";
import { counts, openAsks, useLive } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { Filter, NewRowsButton, Pager, Search } from "../parts/list_controls.tsx";
import { EmptyState, Loaded, NoMatches, Skeleton } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { href, hrefWith, pageLocation, replace } from "../shell/router.ts";
import { Code } from "../text/code.tsx";
import { count } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { type Entry, useCatalog } from "../workflows/catalog.ts";
import { NoWorkflows } from "../workflows/no_workflows.tsx";
import { BulkButtons } from "./bulk.tsx";
import { RunTable, useRunList } from "./run_list.tsx";

const STATUSES: RunStatus[] = ["running", "succeeded", "failed", "timed_out", "cancelled"];

export function RunsScreen(): JSX.Element {
  const { q, status, workflow, cursor } = pageLocation.value.params;
  const list = useRunList({ q, status, definition_id: workflow, cursor, limit: 50 });
  const workflows = useCatalog().data.value?.entries;
  const ids = new Set([...workflows?.map(({ id }) => id) ?? [], ...workflow ? [workflow] : []]);
  // A search is no filter that the daemon can act on.
  const bulkStatus = q ? undefined : STATUSES.find((known) => known === status);
  return (
    <div class="screen">
      <div class="toolbar">
        <h1>Runs</h1>
        <Search label="Search runs" />
        <StatusFilter />
        <span class="push" />
        <NewRowsButton amount={list.newRows.value.size} noun="run" onShow={list.page.refresh} />
        {bulkStatus && (
          <BulkButtons status={bulkStatus} workflow={workflow} onChanged={list.page.refresh} />
        )}
        <Filter
          label="Workflow"
          param="workflow"
          options={[["", "All workflows"], ...[...ids].map((id) => [id, plain(id)] as const)]}
        />
      </div>
      <div class="scroller">
        <Loaded from={list.page} rows={12}>
          {({ runs, page }) =>
            runs.length > 0
              ? (
                <>
                  <RunTable runs={runs} />
                  <Pager page={page} />
                </>
              )
              : q || status || workflow || cursor
              ? <NoMatches what="runs" />
              : workflows && <FirstRun workflow={workflows[0]} />}
        </Loaded>
      </div>
    </div>
  );
}

/** The stream counts the whole project's runs, so one workflow's are read on each change. */
function useCounts(workflow: string | undefined): Counts | undefined {
  const query = { project: project.value, definition_id: workflow, limit: 1 };
  const own = useResource(
    async () =>
      workflow ? (await get<SummaryPage>("/v1/api/run-summaries", query)).counts : undefined,
    [workflow],
  );
  useLive("runs", ({ runs, overflow }) => {
    if (overflow || runs.some((run) => run.definition_id === workflow)) own.refresh();
  });
  return workflow ? own.data.value : counts.value;
}

function StatusFilter(): JSX.Element {
  const { q, status: chosen, workflow } = pageLocation.value.params;
  const tally = useCounts(workflow);
  const amountOf = (status: RunStatus) => tally?.[status] ?? 0;
  const total = STATUSES.reduce((sum, status) => sum + amountOf(status), 0);
  // The counts are of all runs, so they would misstate what a search found.
  const figure = (amount: number) => !q && <b>{count(amount)}</b>;
  return (
    <nav class="chips" aria-label="Status">
      <a href={hrefWith({ status: undefined, cursor: undefined })} aria-current={!chosen}>
        All {figure(total)}
      </a>
      {STATUSES.filter((status) => amountOf(status) > 0 || status === chosen).map((status) => (
        <a
          key={status}
          href={hrefWith({ status, cursor: undefined })}
          aria-current={status === chosen}
        >
          <Status of={status} /> {figure(amountOf(status))}
        </a>
      ))}
      {openAsks.value > 0 && !workflow && !q && (
        <a href={href(["inbox"])}>
          <Status of="asking" /> <b>{count(openAsks.value)}</b>
        </a>
      )}
    </nav>
  );
}

function FirstRun({ workflow }: { workflow?: Entry }): JSX.Element {
  if (!workflow) return <NoWorkflows title="No runs yet" />;
  const body = JSON.stringify({ project: project.value, definition_id: workflow.id }).replaceAll(
    "'",
    "'\\''",
  );
  return (
    <EmptyState icon="runs" title="No runs yet">
      <p>Start one here, or from a terminal.</p>
      <Code text={`curl ${ENDPOINT}/v1/api/runs \\\n  -d '${body}'`} />
      <a class="button primary" href={href(["workflows"])}>Start a workflow</a>
    </EmptyState>
  );
}

/** Opens the one run that a list shows by this id. With none or several, it shows the search. */
export function ShortIdLookup({ shortId }: { shortId: string }): JSX.Element {
  const query = { project: project.value, short_id: shortId, limit: 2 };
  const found = useResource(() => get<SummaryPage>("/v1/api/run-summaries", query), [shortId]);
  const runs = found.data.value?.runs;
  useEffect(() => {
    if (runs?.length === 1) replace(href(["runs", runs[0]!.run_id], pageLocation.value.params));
    else if (runs) replace(href(["runs"], { q: shortId }));
  }, [runs]);
  return <Loaded from={found}>{() => <Skeleton />}</Loaded>;
}
