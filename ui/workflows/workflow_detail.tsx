import type { JSX } from "preact";
import { get, path, project } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import type { Graph, Schedule } from "../api/types.ts";
import { GraphView } from "../graph/graph_view.tsx";
import { Arrivals } from "../parts/arrivals.tsx";
import { Facts, Section } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { When } from "../parts/time.tsx";
import { useRunList } from "../runs/run_list.ts";
import { RunTable } from "../runs/run_table.tsx";
import { href } from "../shell/router.ts";
import { money } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { plain } from "../text/plain.ts";
import type { Entry } from "./catalog.ts";
import { StartForm } from "./start_form.tsx";

export function WorkflowDetail(
  { entry, schedules }: { entry: Entry; schedules: Schedule[] },
): JSX.Element {
  const graph = useResource(
    () => get<Graph>(path`/v1/api/workflows/${entry.id}/graph`, { project: project.value }),
    [entry],
  );
  const recent = useRunList({ definition_id: entry.id, limit: 8 });
  return (
    <>
      <div class="stack tight">
        <h2 class="title">{plain(entry.name)}</h2>
        {entry.form === "state" && entry.description && <Markdown text={entry.description} />}
        <Facts inline of={factsOf(entry)} />
        {schedules.map((schedule, index) => <ScheduleLine key={index} schedule={schedule} />)}
      </div>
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
            <Arrivals amount={recent.arrivals.value.size} noun="run" onShow={recent.page.refresh} />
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
              : <p class="muted">It has not run yet.</p>}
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
      Form: "Step workflow",
      Version: `${version}`,
      Budget: budget(body.limits?.max_cost_usd),
    };
  }
  const { id, backend, default_budget: budgetUsd } = entry.workflow;
  return { Form: "State workflow", Id: plain(id), Backend: backend, Budget: budget(budgetUsd) };
}

function ScheduleLine({ schedule }: { schedule: Schedule }): JSX.Element {
  const { cron, timezone, next_at: nextAt, last_at: lastAt, last_run_id: lastRunId } = schedule;
  return (
    <p class="row wrap muted">
      <Icon name="clock" />
      <code>{cron}</code>
      <span>{timezone}</span>
      {nextAt && (
        <span>
          · next <When at={nextAt} />
        </span>
      )}
      {lastAt && lastRunId && (
        <span>
          ·{" "}
          <a href={href(["runs", lastRunId])}>
            last ran <When at={lastAt} />
          </a>
        </span>
      )}
    </p>
  );
}
