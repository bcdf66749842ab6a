// The only importer of dagre. Import what leads here dynamically: few commands draw.

import { RaylineError } from "../../base/errors.ts";
import type { Graph, GraphEdge, GraphNode } from "../../forms/state/analysis/graph.ts";

const { Graph: Layout, layout } = await import("@dagrejs/dagre");

/** Beyond these, laying out is slow and nobody could read the picture. */
const MAX_NODES = 300;
const MAX_EDGES = 600;

// The page sets a monospace font, so a text's width follows from its length.
const CHAR_WIDTH_PX = 8;
const NODE_HEIGHT_PX = 36;
const NODE_PADDING_PX = 40;
const LABEL_HEIGHT_PX = 16;
const DOT_SIZE_PX = 18;

export interface Point {
  x: number;
  y: number;
}

/** Its point is its centre. */
export interface Box extends Point {
  width: number;
  height: number;
}

export type DrawnNode = Omit<GraphNode, "kind"> & { kind: GraphNode["kind"] | "start" };
type DrawnEdge = Pick<GraphEdge, "from" | "to" | "dashed" | "label">;

export interface Drawing {
  width: number;
  height: number;
  nodes: (DrawnNode & Box)[];
  edges: (DrawnEdge & Point & { points: Point[] })[];
}

export function layOut(graph: Graph): Drawing {
  if (graph.nodes.length > MAX_NODES || graph.edges.length > MAX_EDGES) throw tooLarge(graph);
  const { nodes, edges } = withStart(graph);
  // Dagre keeps ids as the keys of objects, which not every name can be.
  const keys = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  const placed = new Layout().setGraph({ marginx: 24, marginy: 24, ranksep: 56, nodesep: 40 });
  const drawn: Pick<Drawing, "nodes" | "edges"> = {
    nodes: nodes.map((node) => ({ ...node, ...sizeOf(node), x: 0, y: 0 })),
    edges: merged(edges).map((edge) => ({
      ...edge,
      x: 0,
      y: 0,
      points: [],
      width: edge.label.length * CHAR_WIDTH_PX,
      height: LABEL_HEIGHT_PX,
      labelpos: "c",
    })),
  };
  for (const node of drawn.nodes) placed.setNode(keys.get(node.id)!, node);
  for (const edge of drawn.edges) placed.setEdge(keys.get(edge.from)!, keys.get(edge.to)!, edge);
  if (nodes.length > 0) layout(placed);
  for (const edge of drawn.edges.filter(({ from, to }) => from === to)) {
    edge.points = loopOf(drawn.nodes.find(({ id }) => id === edge.from)!, edge);
  }
  const { width = 0, height = 0 } = placed.graph();
  return { width, height, ...drawn };
}

function withStart({ entry, nodes, edges }: Graph): { nodes: DrawnNode[]; edges: DrawnEdge[] } {
  if (entry === undefined) return { nodes, edges };
  return {
    nodes: [{ id: "start/", name: "start", kind: "start" }, ...nodes],
    edges: [{ from: "start/", to: entry, dashed: false, label: "" }, ...edges],
  };
}

/** Edges between the same two nodes share one line, which is solid if any of them is. */
function merged(edges: DrawnEdge[]): DrawnEdge[] {
  return [...Map.groupBy(edges, ({ from, to }) => JSON.stringify([from, to])).values()]
    .map((parallel) => ({
      ...parallel[0]!,
      dashed: parallel.every(({ dashed }) => dashed),
      label: parallel.map(({ label }) => label).join(", "),
    }));
}

/** Dagre leaves room for an edge from a node to itself, but its points do not touch the node. */
function loopOf(node: Box, label: Point): Point[] {
  const side = node.x + node.width / 2;
  const rise = node.height / 2;
  return [
    { x: side, y: node.y - rise / 2 },
    { x: label.x, y: node.y - rise },
    { x: label.x, y: node.y + rise },
    { x: side, y: node.y + rise / 2 },
  ];
}

function sizeOf({ kind, name }: DrawnNode): { width: number; height: number } {
  return kind === "start" || kind === "end"
    ? { width: DOT_SIZE_PX, height: DOT_SIZE_PX }
    : { width: name.length * CHAR_WIDTH_PX + NODE_PADDING_PX, height: NODE_HEIGHT_PX };
}

function tooLarge({ nodes, edges }: Graph): RaylineError {
  return new RaylineError({
    code: "bad_request",
    message: `A page holds up to ${MAX_NODES} nodes and ${MAX_EDGES} edges, ` +
      `and this diagram has ${nodes.length} and ${edges.length}`,
    hint: "Leave out --html to get it as Mermaid, or split the workflow",
  });
}
