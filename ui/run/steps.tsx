// The timeline and the graph, which share one selection and one inspector.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Drawing, Group, ListedAttempt, Overview } from "../../protocol/replies/console.ts";
import { get, path } from "../api/client.ts";
import { GraphView } from "../graph/graph_view.tsx";
import type { Graph, GraphNode } from "../graph/layout.ts";
import { Checkbox } from "../parts/form.tsx";
import { Search } from "../parts/list_controls.tsx";
import { Split } from "../parts/split.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { Waterfall } from "../parts/waterfall.tsx";
import { hrefWith, pageLocation, replace } from "../shell/router.ts";
import { isNarrow } from "../shell/viewport.ts";
import { count } from "../text/format.ts";
import { type AttemptWindow, readGroups, useAttemptWindow } from "./attempt_window.ts";
import { Inspector } from "./inspector.tsx";
import { useRunResource } from "./run_resource.ts";
import { stepKeyOf, type StepTree, stepTree } from "./step_tree.ts";

/** A shorter timeline is taken in at a glance, and needs no filters. */
const FEW_ATTEMPTS = 15;
const MAX_GROUPS = 1000;

const select = (key: string | undefined) => replace(hrefWith({ step: key }));

export function Steps(
  { overview, asGraph }: { overview: Overview; asGraph: boolean },
): JSX.Element {
  const { run } = overview;
  const { step: chosenKey, q, failed } = pageLocation.value.params;
  const { window, showEarlier } = useAttemptWindow(run.run_id, { q, failed });
  const loaded = window.data.value;
  const isFiltered = Boolean(q || failed);
  const isOneAgent = overview.agents?.length === 1;
  const counted = useRunResource<Group[]>(
    run.run_id,
    async () => isOneAgent ? [] : (await readGroups(run.run_id, { limit: MAX_GROUPS })).groups,
    [isOneAgent],
  );
  const groups = counted.data.value;
  const attempts = loaded?.attempts ?? [];
  const tree = useMemo(() => stepTree(overview, attempts, groups ?? [], { q, failed }), [
    overview,
    loaded,
    groups,
  ]);
  const key = chosenKey ?? (loaded && defaultSelection(overview, tree, attempts, groups ?? []));
  return (
    <Split
      inspector={key && (
        <Inspector key={key} overview={overview} stepKey={key} subject={tree.subjects.get(key)} />
      )}
      onDismiss={chosenKey ? () => select(undefined) : undefined}
    >
      {asGraph ? <RunGraph overview={overview} tree={tree} selectedKey={key} /> : (
        <>
          {(isFiltered || (loaded?.total ?? 0) > FEW_ATTEMPTS) && (
            <Filters window={loaded} onEarlier={showEarlier} />
          )}
          <Loaded from={window}>
            {({ total }) =>
              tree.roots.length === 0
                ? (
                  <EmptyState
                    icon="search"
                    title={isFiltered ? "No steps match" : "No step has run"}
                  />
                )
                : (
                  <Waterfall
                    label="Steps"
                    roots={tree.roots}
                    originMs={attempts.length < total
                      ? tree.roots[0]!.fromMs
                      : Date.parse(run.created_at)}
                    selectedKey={isNarrow.value ? chosenKey : key}
                    isSelectionPassive={!chosenKey}
                    onSelect={select}
                  />
                )}
          </Loaded>
        </>
      )}
    </Split>
  );
}

/** The step at which the run failed, is working or was stopped; otherwise its last step. */
function defaultSelection(
  { run, failed_steps: [failed] }: Overview,
  tree: StepTree,
  attempts: ListedAttempt[],
  groups: Group[],
): string | undefined {
  const stepKey = failed?.step_key ?? run.present.step_key ??
    groups.find(({ cancelled }) => cancelled > 0 && run.ended_at)?.step_key ??
    attempts.at(-1)?.step_key;
  return stepKey ? rowKeyOf(tree, stepKey) : tree.roots.at(-1)?.key;
}

/** A sleep and a child run have no attempt, and so no row under the step's own key. */
function rowKeyOf({ subjects }: StepTree, stepKey: string): string {
  if (subjects.has(stepKey)) return stepKey;
  return [...subjects.keys()].findLast((key) => stepKeyOf(key) === stepKey) ?? stepKey;
}

function Filters(
  { window, onEarlier }: { window?: AttemptWindow; onEarlier(): void },
): JSX.Element {
  return (
    <div class="strip">
      <Search label="Find a step" />
      <Checkbox
        label="Errors only"
        isChecked={Boolean(pageLocation.value.params.failed)}
        onChange={(isChecked) => replace(hrefWith({ failed: isChecked ? "true" : undefined }))}
      />
      {window && window.attempts.length < window.total && (
        <span class="row push muted">
          The last {count(window.attempts.length)} of {count(window.total)}
          <button type="button" class="button" onClick={onEarlier}>Show earlier</button>
        </span>
      )}
    </div>
  );
}

interface RunGraphProps {
  overview: Overview;
  tree: StepTree;
  selectedKey?: string;
}

function RunGraph({ overview: { run }, tree, selectedKey }: RunGraphProps): JSX.Element {
  const graph = useRunResource(
    run.run_id,
    () => get<Drawing>(path`/v1/api/runs/${run.run_id}/graph`),
  );
  const nodeAt = ({ nodes }: Graph, rowKey: string) => {
    const key = stepKeyOf(rowKey);
    return tree.labels.get(key)?.node_id ?? nodes.find((node) => node.step_key === key)?.id ?? key;
  };
  /** Gives the run's current node the run's activity as its status. */
  const withActivity = (graph: Graph): Graph => {
    const { step_key: key, activity: status } = run.present;
    if (!key || status === "ended") return graph;
    const id = nodeAt(graph, key);
    return { ...graph, nodes: graph.nodes.map((one) => one.id === id ? { ...one, status } : one) };
  };
  const choose = (graph: Graph, { id, step_key: key = id }: GraphNode) => {
    const { step_key: now } = run.present;
    select(rowKeyOf(tree, now && nodeAt(graph, now) === id ? now : key));
  };
  return (
    <div class="fill">
      <Loaded from={graph}>
        {(loaded) => (
          <GraphView
            graph={withActivity(loaded)}
            selectedId={selectedKey && nodeAt(loaded, selectedKey)}
            onSelect={(node) => choose(loaded, node)}
          />
        )}
      </Loaded>
    </div>
  );
}
