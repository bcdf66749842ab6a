// Workflows of both forms as nodes and edges, and a run's path through them.

import { graphOf } from "../states/analysis/graph.ts";
import { pinnedScope } from "../states/pins.ts";
import type { Scope } from "../states/scopes/scope.ts";
import { loadSettings } from "../states/settings.ts";
import { bodyOfRun } from "../steps/definitions.ts";
import { type Body, membersOf } from "../steps/language/body.ts";
import { follow } from "../steps/language/path.ts";
import { allResults } from "../steps/results.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

type NodeStatus = "running" | "succeeded" | "failed" | "skipped" | "cancelled";

export type Drawing = {
  entry?: string;
  nodes: {
    id: string;
    name: string;
    kind: string;
    members?: string[];
    status?: NodeStatus;
    attempts?: number;
    failed?: number;
    cost_usd?: number;
  }[];
  edges: { from: string; to: string; label: string; dashed: boolean; taken?: number }[];
};

const END = "end/1";

export function drawScope(scope: Scope): Drawing {
  const { entry, nodes, edges } = graphOf(scope);
  return {
    entry,
    nodes,
    edges: edges.map(({ from, to, label, dashed }) => ({ from, to, label, dashed })),
  };
}

export function drawBody({ steps }: Body): Drawing {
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

export function drawRun(store: Store, run: Run): Drawing {
  const drawing = run.form === "state" ? drawStateRun(store, run) : drawStepRun(store, run);
  const tallies = store.console.tallies.all({ runId: run.id, isStateRun: run.form === "state" });
  const byName = new Map(tallies.map((tally) => [tally.name, tally]));
  const nodes = drawing.nodes.map((node) => {
    const tally = byName.get(node.id);
    if (!tally) return node;
    const { attempts, failed, live, costUsd, latest } = tally;
    const status = node.status ?? (live > 0 ? "running" : latest);
    return { ...node, status, attempts, failed, cost_usd: costUsd };
  });
  return { ...drawing, nodes };
}

function drawStepRun(store: Store, run: Run): Drawing {
  const drawing = drawBody(bodyOfRun(store, run));
  const at = run.cursor?.index ?? 0;
  const results = allResults(store, run.id);
  const statusOf = (id: string, index: number): NodeStatus | undefined => {
    if (index >= at) {
      return index > at
        ? undefined
        : run.status === "running" || run.status === "succeeded"
        ? run.status
        : "failed";
    }
    const status = follow(results, [id, "status"]) ?? "succeeded";
    return status === "succeeded" || status === "skipped" ? status : "failed";
  };
  return {
    ...drawing,
    nodes: drawing.nodes.map((node, index) => ({ ...node, status: statusOf(node.id, index) })),
    edges: drawing.edges.map((edge, index) => ({ ...edge, taken: index < at ? 1 : 0 })),
  };
}

function drawStateRun(store: Store, run: Run): Drawing {
  const scope = pinnedScope(store, run.id, loadSettings(store, run.id).origin);
  const drawing = scope ? drawScope(scope) : { nodes: [], edges: [] };
  const taken = new Map(
    store.console.transitions.all({ runId: run.id }).map((
      { from, to, count },
    ) => [`${from}/${to}`, count]),
  );
  // A worker's attempts tell where it began, and not which state forked it.
  const forks = new Set(
    drawing.edges.filter(({ label }) => /^fork(?!.*next)/.test(label)).map(({ from, to }) =>
      `${from}/${to}`
    ),
  );
  const timesTaken = ({ from, to }: Drawing["edges"][number]) =>
    (taken.get(`${from}/${to.startsWith("end/") ? "" : to}`) ?? 0) +
    (forks.has(`${from}/${to}`) ? taken.get(`/${to}`) ?? 0 : 0);
  return { ...drawing, edges: drawing.edges.map((edge) => ({ ...edge, taken: timesTaken(edge) })) };
}
