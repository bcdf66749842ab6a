import type { JSX } from "preact";
import type { Drawing } from "../../protocol/replies/console.ts";
import { get, path, project } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { GraphView } from "../graph/graph_view.tsx";
import { NewRowsButton } from "../parts/new_rows_button.tsx";
import { Facts, Section } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { useRunList } from "../runs/run_list.ts";
import { RunTable } from "../runs/run_table.tsx";
import { href } from "../shell/router.ts";
import { money } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { plain } from "../text/plain.ts";
import type { Entry } from "./catalog.ts";
import { type Listing, positionOf } from "./listing.ts";
import { ScheduleFacts } from "./schedule_facts.tsx";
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
        <b>This workflow {entry ? "is broken" : "cannot be loaded"}. Mend it, then rescan.</b>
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
      Form: "Step workflow",
      Version: `${version}`,
      Budget: budget(body.limits?.max_cost_usd),
    };
  }
  const { id, backend, default_budget: budgetUsd } = entry.workflow;
  return { Form: "State workflow", Id: plain(id), Backend: backend, Budget: budget(budgetUsd) };
}
