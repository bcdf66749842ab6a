// Workflows of both forms as nodes and edges, and a run's path through them.

import type { Drawing } from "../../protocol/replies/console.ts";
import { graphOf } from "../authoring/analysis/graph.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import type { Core } from "../core.ts";
import { getRun } from "../engine/runs.ts";
import { STATE_PROJECT } from "../forms/state/launch.ts";
import { pinnedScope } from "../forms/state/pins.ts";
import { loadScope } from "../forms/state/scopes/load.ts";
import type { Scope } from "../forms/state/scopes/scope.ts";
import { loadSettings } from "../forms/state/settings.ts";
import { bodyOf, bodyOfRun, definitionNotFound, findVersion } from "../forms/step/definitions.ts";
import { type Body, membersOf } from "../forms/step/language/body.ts";
import { resultOfNode } from "../forms/step/results.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { ROWS_PER_SLICE, visitAttempts } from "./attempts.ts";
import { type Tally, tallyFor } from "./groups.ts";
import { CALLED, groupOf, nodeOf } from "./step_names.ts";

const END = "end/1";

export async function drawWorkflow(
  { store, pool, registry }: Core,
  project: string,
  id: string,
  version?: number,
): Promise<Drawing> {
  const key = findVersion(store, project, id, version);
  if (key) return drawBody(bodyOf(store, key));
  if (project !== STATE_PROJECT || !registry.has(id)) {
    throw definitionNotFound(project, id, version);
  }
  return drawScope(await loadScope(registry.get(id).location, pool));
}

export async function drawRun(
  { store }: Core,
  id: string,
): Promise<Drawing> {
  const run = getRun(store, id);
  return await (run.form === "state" ? drawStateRun(store, run) : drawStepRun(store, run));
}

function drawScope(scope: Scope): Drawing {
  const { entry, nodes, edges } = graphOf(scope);
  return {
    entry,
    nodes,
    edges: edges.map(({ from, to, label, dashed }) => ({ from, to, label, dashed })),
  };
}

function drawBody({ steps }: Body): Drawing {
  const nodes = steps.map((node) => ({
    id: node.id,
    name: node.id,
    kind: node.kind,
    members: membersOf(node).map(([{ id }]) => id),
  }));
  return {
    entry: steps[0]?.id ?? END,
    nodes: [...nodes, { id: END, name: "end", kind: "end" }],
    edges: steps.map(({ id }, index) => {
      const next = steps[index + 1];
      return { from: id, to: next?.id ?? END, label: next?.when ? "if" : "", dashed: false };
    }),
  };
}

async function drawStepRun(store: Store, run: Run): Promise<Drawing> {
  const drawing = drawBody(bodyOfRun(store, run));
  const tallies = new Map<string, Tally>();
  await visitAttempts(
    store,
    run.id,
    (attempt) => tallyFor(tallies, nodeOf("step", attempt.stepKey), run).add(attempt),
  );
  const at = run.cursor?.index ?? 0;
  // A sleep and a child run leave no attempt.
  const resultStatus = (id: string) =>
    (resultOfNode(store, run.id, id)?.status ?? "succeeded") === "succeeded"
      ? "succeeded"
      : "failed";
  return {
    ...drawing,
    nodes: drawing.nodes.map((node, index) => {
      if (index > at) return node;
      const totals = tallies.get(node.id)?.totals();
      const status = index === at ? run.status : totals?.status ?? resultStatus(node.id);
      return { ...node, ...totals, status };
    }),
    edges: drawing.edges.map((edge, index) => ({ ...edge, taken: index < at ? 1 : 0 })),
  };
}

async function drawStateRun(store: Store, run: Run): Promise<Drawing> {
  const scope = pinnedScope(store, run.id, loadSettings(store, run.id).origin);
  const drawing = scope ? drawScope(scope) : { nodes: [], edges: [] };
  const { tallies, moves } = await traceAgents(store, run);
  // A locator that a script computes is known only from the run.
  const drawn = new Set(drawing.nodes.map(({ id }) => id));
  const found = [...tallies.keys()].filter((id) => id.startsWith(CALLED) && !drawn.has(id))
    .map((id) => ({ id, name: id.slice(CALLED.length), kind: "workflow" }));
  // A child agent's attempts show where it began, but not which state forked it.
  const forks = new Set(
    drawing.edges.filter(({ label }) => /^fork(?!.*next)/.test(label))
      .map(({ from, to }) => moveKey(from, to)),
  );
  const timesMade = (from: string, to: string) => moves.get(moveKey(from, to)) ?? 0;
  const timesTaken = ({ from, to }: Drawing["edges"][number]) =>
    timesMade(from, to.startsWith("end/") ? "" : to) +
    (forks.has(moveKey(from, to)) ? timesMade("", to) : 0);
  return {
    ...drawing,
    nodes: [...drawing.nodes, ...found].map((node) => ({
      ...node,
      ...tallies.get(node.id)?.totals(),
    })),
    edges: drawing.edges.map((edge) => ({ ...edge, taken: timesTaken(edge) })),
  };
}

/** Counts the agents' moves between nodes. The node "" stands for an agent's start and end. */
async function traceAgents(
  store: Store,
  run: Run,
): Promise<{ tallies: Map<string, Tally>; moves: Map<string, number> }> {
  const tallies = new Map<string, Tally>();
  const moves = new Map<string, number>();
  const lastNodes = new Map<string, string>();
  const countMove = (from: string, to: string) =>
    moves.set(moveKey(from, to), (moves.get(moveKey(from, to)) ?? 0) + 1);
  await visitAttempts(store, run.id, (attempt) => {
    const { stepKey, kind, calledWorkflow } = attempt;
    const agentId = groupOf(stepKey);
    const from = lastNodes.get(agentId) ?? "";
    // An ask or a wait is no visit of its own, and shows on its state only if it failed the run.
    if (kind === "wait") {
      if (stepKey === run.failedStepKey) tallies.get(from)?.noteFailedStep();
      return;
    }
    const node = nodeOf("state", stepKey, calledWorkflow);
    tallyFor(tallies, node, run).add(attempt);
    if (attempt.attempt === 0) countMove(from, node);
    lastNodes.set(agentId, node);
  });
  let seen = 0;
  for (const [agentId, node] of lastNodes) {
    const agent = store.views.agentStatus.get({ runId: run.id, agentId });
    if (agent?.status === "ended") countMove(node, "");
    if (++seen % ROWS_PER_SLICE === 0) await yieldToEventLoop();
  }
  return { tallies, moves };
}

function moveKey(from: string, to: string): string {
  return `${from}\0${to}`;
}
