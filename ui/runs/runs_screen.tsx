import type { JSX } from "preact";
import { counts, openAsks } from "../api/live.ts";
import type { Counts, RunStatus } from "../api/types.ts";
import { Filter } from "../parts/form.tsx";
import { Pager } from "../parts/pager.tsx";
import { Blank, Loaded, NoMatches } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { href, hrefWith, place } from "../shell/router.ts";
import { Code } from "../text/code.tsx";
import { count } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { type Entry, useCatalog } from "../workflows/catalog.ts";
import { NoWorkflows } from "../workflows/no_workflows.tsx";
import { useRunList } from "./run_list.ts";
import { Arrivals, RunTable } from "./run_table.tsx";

const STATUSES: RunStatus[] = ["running", "succeeded", "failed", "timed_out", "cancelled"];

export function RunsScreen(): JSX.Element {
  const { status, workflow, cursor } = place.value.params;
  const list = useRunList({ status, definition_id: workflow, cursor, limit: 50 });
  const workflows = useCatalog().data.value?.entries;
  const ids = new Set([...workflows?.map(({ id }) => id) ?? [], ...workflow ? [workflow] : []]);
  return (
    <div class="screen">
      <div class="toolbar">
        <h1>Runs</h1>
        <StatusFilter tally={workflow ? list.page.data.value?.counts : counts.value} />
        <span class="push" />
        <Arrivals list={list} />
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
              : status || workflow || cursor
              ? <NoMatches what="runs" />
              : workflows && <FirstRun workflow={workflows[0]} />}
        </Loaded>
      </div>
    </div>
  );
}

function StatusFilter({ tally }: { tally?: Counts }): JSX.Element {
  const { status: chosen, workflow } = place.value.params;
  const amountOf = (status: RunStatus) => tally?.[status] ?? 0;
  const total = STATUSES.reduce((sum, status) => sum + amountOf(status), 0);
  return (
    <nav class="chips" aria-label="Status">
      <a href={hrefWith({ status: undefined, cursor: undefined })} aria-current={!chosen}>
        All <b>{count(total)}</b>
      </a>
      {STATUSES.filter((status) => amountOf(status) > 0 || status === chosen).map((status) => (
        <a
          key={status}
          href={hrefWith({ status, cursor: undefined })}
          aria-current={status === chosen}
        >
          <Status of={status} /> <b>{count(amountOf(status))}</b>
        </a>
      ))}
      {openAsks.value > 0 && !workflow && (
        <a href={href(["inbox"])}>
          <Status of="asking" /> <b>{count(openAsks.value)}</b>
        </a>
      )}
    </nav>
  );
}

function FirstRun({ workflow }: { workflow?: Entry }): JSX.Element {
  if (!workflow) return <NoWorkflows title="No runs yet" />;
  const body = JSON.stringify({ definition_id: workflow.id }).replaceAll("'", "'\\''");
  return (
    <Blank icon="runs" title="No runs yet">
      <p>Start one here, or from a terminal.</p>
      <Code text={`curl ${location.origin}/v1/api/runs \\\n  -d '${body}'`} />
      <a class="button primary" href={href(["workflows"])}>Start a workflow</a>
    </Blank>
  );
}
