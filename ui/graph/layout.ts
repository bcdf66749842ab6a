import dagre from "@dagrejs/dagre";
import type { Drawing } from "../../protocol/replies/console.ts";
import type { DisplayStatus } from "../parts/status.tsx";

/** The node that a run is at shows the run's activity, so it can have any status. */
export type GraphNode = Omit<Drawing["nodes"][number], "status"> & { status?: DisplayStatus };
export type GraphEdge = Drawing["edges"][number];
export type Graph = { nodes: GraphNode[]; edges: GraphEdge[] };

type Point = { x: number; y: number };
type Size = { width: number; height: number };

export interface Layout extends Size {
  /** In the order of the graph's nodes, each by its centre. */
  boxes: (Point & Size)[];
  routes: { path: string; label: Point }[];
}

export const MAX_NAME_CHARS = 28;
const CHAR_PX = 7.4;

/** What a layout depends on. Counts and statuses are not in it, so they never move a node. */
export function shapeOf({ nodes, edges }: Graph): string {
  return JSON.stringify([nodes.map(({ id }) => id), edges.map(({ from, to }) => [from, to])]);
}

export function captionOf({ label }: GraphEdge): string {
  const caption = label.replace(" [input]", "");
  return caption.replace(/^(goto|result)( (?=when )|$)/, "");
}

export function layOut({ nodes, edges }: Graph): Layout {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ ranksep: 26, nodesep: 36, edgesep: 18, marginx: 24, marginy: 24 });
  // By index, since the library keeps ids as the keys of plain objects.
  const keys = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  const ends = edges.map(({ from, to }, index) => (
    { v: keys.get(from)!, w: keys.get(to)!, name: `e${index}` }
  ));
  for (const node of nodes) graph.setNode(keys.get(node.id)!, sizeOf(node));
  for (const [index, edge] of edges.entries()) {
    const width = captionOf(edge).length * 6 + 24;
    graph.setEdge(ends[index]!, { width, height: 16, labelpos: "c" });
  }
  dagre.layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  const boxes: Layout["boxes"] = nodes.map(({ id }) => graph.node(keys.get(id)!));
  const routes = ends.map((end) => {
    const { points, x, y, width: labelWidth } = graph.edge(end);
    return end.v === end.w
      ? loopAt(graph.node(end.v), labelWidth)
      : { path: curveThrough(points), label: { x, y } };
  });
  return { width, height, boxes, routes };
}

function sizeOf({ name, kind }: GraphNode): Size {
  if (kind === "end") return { width: 52, height: 26 };
  return { width: Math.max(180, Math.min(name.length, MAX_NAME_CHARS) * CHAR_PX + 64), height: 46 };
}

function loopAt({ x, y, width }: Point & Size, labelWidth: number): Layout["routes"][number] {
  const side = x + width / 2;
  return {
    path: `M${side} ${y + 12}c34 6 34 -30 0 -24`,
    label: { x: side + 20 + labelWidth / 2, y },
  };
}

function curveThrough(points: Point[]): string {
  return points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0) return `M${x} ${y}`;
    if (!next) return index === 1 ? `L${x} ${y}` : "";
    const isLastBend = index === points.length - 2;
    return `Q${x} ${y} ${isLastBend ? next.x : (x + next.x) / 2} ${
      isLastBend ? next.y : (y + next.y) / 2
    }`;
  }).join("");
}
