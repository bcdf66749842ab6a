import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { useAction } from "../api/action.ts";
import { get, may, post, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import type { Schedule, WorkflowProblem } from "../api/types.ts";
import { FieldError } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Blank, Loaded } from "../parts/states.tsx";
import { href, replace } from "../shell/router.ts";
import { isNarrow } from "../shell/viewport.ts";
import { Code } from "../text/code.tsx";
import { headline, plain } from "../text/plain.ts";
import { hasStateWorkflows, useCatalog } from "./catalog.ts";
import { NoWorkflows } from "./no_workflows.tsx";
import { WorkflowDetail } from "./workflow_detail.tsx";

export function WorkflowsScreen({ workflowId }: { workflowId?: string }): JSX.Element {
  const catalog = useCatalog();
  const problems = useResource(
    async () => hasStateWorkflows() ? await get<WorkflowProblem[]>("/workflows/problems") : [],
    [],
  );
  const schedules = useResource(
    () => get<Schedule[]>("/v1/api/schedules", { project: project.value }),
    [],
  );
  const schedulesOf = (id?: string) =>
    schedules.data.value?.filter((one) => one.workflow === id) ?? [];
  useLive("runs", ({ runs }) => {
    const isDue = (schedule: Schedule) => Date.parse(schedule.next_at ?? "") <= Date.now();
    if (runs.some((run) => schedulesOf(run.definition_id).some(isDue))) schedules.refresh();
  });
  useLive("workflows", problems.refresh);
  const rescan = useAction(() => post("/workflows/rescan"));
  const entries = catalog.data.value?.entries;
  const broken = problems.data.value ?? [];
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
  if (entries?.length === 0 && broken.length === 0) {
    return (
      <NoWorkflows title="No workflows yet">
        <h1 class="unseen">Workflows</h1>
        {rescanButton}
        <FieldError error={rescan.error} />
      </NoWorkflows>
    );
  }
  const entry = entries?.find(({ id }) => id === workflowId);
  const problem = broken.find(({ id }) => id === workflowId);
  const item = (id: string, title: JSX.Element, text: string) => (
    <li key={`${id}/${text}`}>
      <a class="item" href={href(["workflows", id])} aria-current={id === workflowId} data-walk>
        <span class="row">{title}</span>
        <span class="clip muted">{headline(text) || plain(id)}</span>
      </a>
    </li>
  );
  return (
    <div class={workflowId ? "panes has-detail" : "panes"}>
      <div class="pane-list">
        <div class="toolbar spread">
          <h1>Workflows</h1>
          {rescanButton}
          <FieldError error={rescan.error} />
        </div>
        <Loaded from={catalog}>
          {({ entries }) => (
            <ul>
              {broken.map(({ id, path, error }) =>
                item(
                  id,
                  <>
                    <span class="clip item-title">{plain(id)}</span>
                    <span class="status red push">
                      <Icon name="warning" />Broken
                    </span>
                  </>,
                  error.replace(`${path}/`, ""),
                )
              )}
              {entries.map(({ id, name, form, description }) =>
                item(
                  id,
                  <>
                    <span class="clip item-title">{plain(name)}</span>
                    {schedulesOf(id).length > 0 && <Icon name="clock" />}
                    <span class="tag push">{form}</span>
                  </>,
                  description,
                )
              )}
            </ul>
          )}
        </Loaded>
      </div>
      {workflowId && entries && (
        <div class="pane-detail" key={workflowId}>
          <div class="page stack loose">
            <a class="back" href={href(["workflows"])}>
              <Icon name="left" />Workflows
            </a>
            {entry
              ? <WorkflowDetail entry={entry} schedules={schedulesOf(entry.id)} />
              : problem
              ? <Broken problem={problem} />
              : <Blank icon="search" title="There is no such workflow" />}
          </div>
        </div>
      )}
    </div>
  );
}

function Broken({ problem }: { problem: WorkflowProblem }): JSX.Element {
  return (
    <div class="stack">
      <h2 class="title">{plain(problem.id)}</h2>
      <div class="notice red">
        <Icon name="warning" />
        <p>This workflow cannot be loaded. Mend it, then rescan.</p>
      </div>
      <Code text={problem.error} />
    </div>
  );
}
