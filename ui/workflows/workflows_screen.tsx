import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Schedule, WorkflowProblem } from "../../protocol/replies/definitions.ts";
import { useAction } from "../api/action.ts";
import { get, may, post, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { FieldError } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { href, replace } from "../shell/router.ts";
import { isNarrow } from "../shell/viewport.ts";
import { plural } from "../text/format.ts";
import { headline, plain } from "../text/plain.ts";
import {
  hasStateWorkflows,
  type Listing,
  listingsOf,
  positionOf,
  problemLabelOf,
  useCatalog,
} from "./catalog.ts";
import { NoWorkflows } from "./no_workflows.tsx";
import { WorkflowDetail } from "./workflow_detail.tsx";

export function WorkflowsScreen({ workflowId }: { workflowId?: string }): JSX.Element {
  const catalog = useCatalog();
  const problems = useResource(
    async () =>
      hasStateWorkflows()
        ? await get<WorkflowProblem[]>("/workflows/problems", { include: "skipped" })
        : [],
    [],
  );
  const schedules = useResource(
    () => get<Schedule[]>("/v1/api/schedules", { project: project.value }),
    [],
  );
  useLive("schedules", schedules.refresh);
  useLive("workflows", problems.refresh);
  const rescan = useAction(() => post("/workflows/rescan"));
  const entries = catalog.data.value?.entries;
  const ofKind = (wanted: string) =>
    problems.data.value?.filter(({ kind }) => kind === wanted) ?? [];
  const listings = listingsOf(entries ?? [], ofKind("broken"), schedules.data.value ?? []);
  const skipped = <SkippedFolders folders={ofKind("skipped")} />;
  useEffect(() => {
    if (!workflowId && entries?.[0] && !isNarrow.value) replace(href(["workflows", entries[0].id]));
  }, [workflowId, entries]);

  const rescanButton = may("admin") && hasStateWorkflows() && (
    <button
      type="button"
      class="button"
      disabled={rescan.isBusy}
      onClick={() => rescan.run()}
    >
      <Icon name="retry" />Rescan
    </button>
  );
  if (entries?.length === 0 && listings.length === 0) {
    return (
      <NoWorkflows title="No workflows yet">
        <h1 class="unseen">Workflows</h1>
        {rescanButton}
        <FieldError error={rescan.error} />
        {skipped}
      </NoWorkflows>
    );
  }
  const chosen = listings.find(({ id }) => id === workflowId);
  return (
    <div class={workflowId ? "panes has-detail" : "panes"}>
      <div class="pane-list">
        <div class="toolbar spread">
          <h1>Workflows</h1>
          {rescanButton}
          <FieldError error={rescan.error} />
        </div>
        <Loaded from={catalog}>
          {() => (
            <ul>
              {listings.map((one) => <Item key={one.id} listing={one} isChosen={one === chosen} />)}
            </ul>
          )}
        </Loaded>
        {skipped}
      </div>
      {workflowId && entries && (
        <div class="pane-detail" key={workflowId}>
          <div class="page stack loose">
            <a class="back" href={href(["workflows"])}>
              <Icon name="left" />Workflows
            </a>
            {chosen
              ? <WorkflowDetail listing={chosen} />
              : <EmptyState icon="search" title="There is no such workflow" />}
          </div>
        </div>
      )}
    </div>
  );
}

function Item({ listing, isChosen }: { listing: Listing; isChosen: boolean }): JSX.Element {
  const { id, name, entry, problems: [problem], schedules } = listing;
  const trouble = problemLabelOf(listing);
  const text = problem ? `${positionOf(problem)} ${problem.cause}` : entry?.description ?? "";
  return (
    <li>
      <a class="item" href={href(["workflows", id])} aria-current={isChosen} data-walk>
        <span class="row">
          <span class="clip item-title">{plain(name)}</span>
          {schedules.length > 0 && <Icon name="clock" />}
          {trouble
            ? (
              <span class="status red push">
                <Icon name="warning" />
                {trouble}
              </span>
            )
            : (
              <span class="tag push">
                {entry?.form === "step" && !entry.definition.body.steps ? "code" : entry?.form}
              </span>
            )}
        </span>
        <span class="clip muted">{headline(text) || plain(id)}</span>
      </a>
    </li>
  );
}

function SkippedFolders({ folders }: { folders: WorkflowProblem[] }): JSX.Element | null {
  if (folders.length === 0) return null;
  return (
    <details class="skipped-folders">
      <summary>{plural(folders.length, "folder")} skipped</summary>
      <ul class="stack tight">
        {folders.map(({ id, path, cause }) => (
          <li key={path}>
            <b title={plain(path)}>{plain(id)}</b>
            <p class="muted">{plain(cause)}.</p>
          </li>
        ))}
      </ul>
    </details>
  );
}
