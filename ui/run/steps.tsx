// The timeline and the graph, which share one selection and one inspector.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { useAction } from "../api/action.ts";
import { get, path } from "../api/client.ts";
import { useRunChange } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import type { Graph, GraphNode, Overview, Run } from "../api/types.ts";
import { GraphView } from "../graph/graph_view.tsx";
import { Search } from "../parts/filters.tsx";
import { FieldError } from "../parts/form.tsx";
import { Split } from "../parts/split.tsx";
import { Blank, Loaded } from "../parts/states.tsx";
import { Waterfall } from "../parts/waterfall.tsx";
import { hrefWith, place, replace } from "../shell/router.ts";
import { isNarrow } from "../shell/viewport.ts";
import { count } from "../text/format.ts";
import { type AttemptWindow, LATEST, readAttempts, useAttemptWindow } from "./attempt_window.ts";
import { Inspector } from "./inspector.tsx";
import { nodeOf, standingOfAttempt, type StepTree, stepTree } from "./step_tree.ts";

/** A shorter timeline is taken in at a glance, and needs no filters. */
const FEW_ATTEMPTS = 15;

const select = (key: string | undefined) => replace(hrefWith({ step: key }));

export function Steps(
  { overview, asGraph }: { overview: Overview; asGraph: boolean },
): JSX.Element {
  const { run } = overview;
  const { step: chosenKey, q, failed } = place.value.params;
  const { window, showEarlier } = useAttemptWindow(run.run_id, { q, failed });
  const loaded = window.data.value;
  const isFiltered = Boolean(q || failed);
  const tree = useMemo(() => stepTree(overview, loaded?.attempts ?? [], isFiltered), [
    overview,
    loaded,
  ]);
  const key = chosenKey ?? (loaded && mostTelling(overview, tree, loaded));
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
            {({ attempts, total }) =>
              tree.roots.length === 0
                ? <Blank icon="search" title={isFiltered ? "No steps match" : "No step has run"} />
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

/** Until the user chooses: what the run is doing, what it failed at, or its last step. */
function mostTelling(
  { run }: Overview,
  tree: StepTree,
  { attempts }: AttemptWindow,
): string | undefined {
  const isFault = run.status === "failed" || run.status === "timed_out";
  const failure = attempts.findLast((one) =>
    isFault && one.error && standingOfAttempt(one) !== "cancelled"
  );
  const stepKey = run.present.step_key ?? (failure ?? attempts.at(-1))?.step_key;
  return [stepKey, tree.roots.at(-1)?.key].find((key) => key && tree.subjects.has(key));
}

function Filters(
  { window, onEarlier }: { window?: AttemptWindow; onEarlier(): void },
): JSX.Element {
  return (
    <div class="strip">
      <Search label="Find a step" />
      <label class="row check">
        <input
          type="checkbox"
          checked={Boolean(place.value.params.failed)}
          onChange={({ currentTarget }) =>
            replace(hrefWith({ failed: currentTarget.checked ? "true" : undefined }))}
        />
        Errors only
      </label>
      {window && window.attempts.length < window.total && (
        <span class="row push muted">
          The last {count(window.attempts.length)} of {count(window.total)}
          <button type="button" class="button" onClick={onEarlier}>Show earlier</button>
        </span>
      )}
    </div>
  );
}

function RunGraph(
  { overview: { run }, tree, selectedKey }: {
    overview: Overview;
    tree: StepTree;
    selectedKey?: string;
  },
): JSX.Element {
  const graph = useResource(() => get<Graph>(path`/v1/api/runs/${run.run_id}/graph`), [run.run_id]);
  useRunChange(run.run_id, graph.refresh);
  const choose = useAction(async ({ id }: GraphNode) => {
    const keys = [...tree.subjects.keys()].filter((key) => nodeOf(run.form, key) === id);
    if (keys.length > 0) return select(keys.at(-1));
    const filter = run.form === "state" ? { q: `/${id}[` } : { prefix: id };
    const { attempts } = await readAttempts(run.run_id, { ...filter, before: LATEST });
    select(attempts.findLast((one) => nodeOf(run.form, one.step_key) === id)?.step_key ?? id);
  });
  return (
    <div class="fill">
      <Loaded from={graph}>
        {(loaded) => (
          <GraphView
            graph={withPresent(loaded, run)}
            selectedId={selectedKey && nodeOf(run.form, selectedKey)}
            onSelect={choose.run}
          />
        )}
      </Loaded>
      <FieldError error={choose.error} />
    </div>
  );
}

/** The node at which a run stands, or was stopped, says why. */
function withPresent(graph: Graph, { form, status, present, cursor }: Run): Graph {
  const say = (id: string | undefined, status: GraphNode["status"]): Graph => ({
    ...graph,
    nodes: graph.nodes.map((node) => node.id === id ? { ...node, status } : node),
  });
  if (status === "cancelled" && form === "step") return say(graph.nodes[cursor.index]?.id, status);
  if (!present.step_key || present.activity === "ended") return graph;
  return say(nodeOf(form, present.step_key), present.activity);
}
