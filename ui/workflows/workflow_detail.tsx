import type { JSX } from "preact";
import type { Drawing } from "../../protocol/replies/console.ts";
import type { Schedule } from "../../protocol/replies/definitions.ts";
import { get, path, project } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { GraphView } from "../graph/graph_view.tsx";
import { Facts, Section } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { NewRowsButton } from "../parts/list_controls.tsx";
import { Loaded } from "../parts/states.tsx";
import { When } from "../parts/time.tsx";
import { RunTable, useRunList } from "../runs/run_list.tsx";
import { href } from "../shell/router.ts";
import { count, money } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { plain } from "../text/plain.ts";
import { type Entry, type Listing, positionOf } from "./catalog.ts";
import { StartForm } from "./start_form.tsx";

export function WorkflowDetail({ listing }: { listing: Listing }): JSX.Element {
  const { name, entry, problems, schedules } = listing;
  return (
    <>
      <div class="stack tight">
        <h2 class="title">{plain(name)}</h2>
        {entry?.form === "state" && entry.description && <Markdown text={entry.description} />}
        {entry && <Facts inline of={factsOf(entry)} />}
        {problems.length > 0 && <Problems listing={listing} />}
        {!entry && problems.length === 0 && (
          <p>
            A schedule names this workflow, but no root holds it and no worker has registered it.
          </p>
        )}
        {schedules.map((schedule, index) => <ScheduleFacts key={index} schedule={schedule} />)}
      </div>
      {entry && <Runnable entry={entry} />}
    </>
  );
}

function Problems({ listing: { entry, problems } }: { listing: Listing }): JSX.Element {
  return (
    <div class="notice red verbatim">
      <div class="stack tight">
        <b>This workflow {entry ? "is broken" : "cannot be loaded"}.</b>
        {problems.map((problem, index) => (
          <p key={index}>
            <code title={plain(problem.file)}>{plain(positionOf(problem))}</code>{" "}
            {plain(problem.cause)}
          </p>
        ))}
      </div>
    </div>
  );
}

function Runnable({ entry }: { entry: Entry }): JSX.Element {
  const graph = useResource(
    () => get<Drawing>(path`/v1/api/workflows/${entry.id}/graph`, { project: project.value }),
    [entry],
  );
  const recent = useRunList({ definition_id: entry.id, limit: 8 });
  return (
    <>
      <div class="workflow-columns">
        <Section title="Start a run">
          <StartForm entry={entry} />
        </Section>
        <Section title="Graph">
          <div class="card graph-card">
            <Loaded from={graph}>{(loaded) => <GraphView graph={loaded} />}</Loaded>
          </div>
        </Section>
      </div>
      <Section
        title="Recent runs"
        action={
          <span class="row">
            <NewRowsButton
              amount={recent.newRows.value.size}
              noun="run"
              onShow={recent.page.refresh}
            />
            <a class="button quiet" href={href(["runs"], { workflow: entry.id })}>
              All runs<Icon name="right" />
            </a>
          </span>
        }
      >
        <Loaded from={recent.page} rows={3}>
          {({ runs }) =>
            runs.length > 0
              ? (
                <div class="card flush">
                  <RunTable runs={runs} />
                </div>
              )
              : <p class="muted">It has no runs.</p>}
        </Loaded>
      </Section>
    </>
  );
}

function factsOf(entry: Entry): Record<string, string | false | undefined> {
  const budget = (costUsd = 0) => costUsd > 0 && money(costUsd);
  if (entry.form === "step") {
    const { version, body } = entry.definition;
    return {
      Form: body.steps ? "Step workflow" : "Code workflow",
      Version: `${version}`,
      Budget: budget(body.limits?.max_cost_usd),
    };
  }
  const { id, backend, default_budget: budgetUsd } = entry.workflow;
  return { Form: "State workflow", Id: plain(id), Backend: backend, Budget: budget(budgetUsd) };
}

/** When it is due next, when it last ran, and why its last due time started nothing. */
function ScheduleFacts({ schedule }: { schedule: Schedule }): JSX.Element {
  const { cron, timezone, next_at: nextAt, last_at: lastAt, last_run_id: lastRunId } = schedule;
  return (
    <div class="stack tight schedule">
      <p class="row wrap muted">
        <Icon name="clock" />
        <code>{cron}</code>
        <span>
          {nextAt
            ? (
              <>
                next on <ZonedTime at={nextAt} zone={timezone} />
              </>
            )
            : "never due again"}
          {` (${timezone})`}
        </span>
        {lastAt && lastRunId && (
          <a href={href(["runs", lastRunId])}>
            last ran <When at={lastAt} />
          </a>
        )}
      </p>
      <LastTick schedule={schedule} />
    </div>
  );
}

function LastTick({ schedule }: { schedule: Schedule }): JSX.Element | null {
  const { last_tick: tick, last_run_id: lastRunId = "", timezone } = schedule;
  if (!tick || tick.outcome === "started") return null;
  const what = {
    failed: `could not start: ${plain(tick.error ?? "")}`,
    missed: "was missed: the daemon was stopped or asleep.",
    skipped: (
      <>
        was skipped: <a href={href(["runs", lastRunId])}>the last run</a> had not ended.
      </>
    ),
  }[tick.outcome];
  return (
    <div class={tick.outcome === "failed" ? "notice red" : "notice amber"}>
      <Icon name="warning" />
      <p class="verbatim">
        {tick.count > 1 && <b>{`${count(tick.count)} times in a row. `}</b>}
        The run due on <ZonedTime at={tick.due_at} zone={timezone} /> {what}
      </p>
    </div>
  );
}

function ZonedTime({ at, zone }: { at: string; zone: string }): JSX.Element {
  const date = new Date(at);
  const timeStyle = date.getSeconds() === 0 ? "short" : "medium";
  const text = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle, timeZone: zone });
  return <time dateTime={at}>{text}</time>;
}
