import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { IconButton } from "../parts/buttons.tsx";
import { Icon, type IconName } from "../parts/icon.tsx";
import { EmptyState } from "../parts/states.tsx";
import { iconFor, labelFor, toneOf } from "../parts/status.tsx";
import { count } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import {
  captionOf,
  type Graph,
  type GraphEdge,
  type GraphNode,
  type Layout,
  layOut,
  MAX_NAME_CHARS,
  shapeOf,
} from "./layout.ts";

/** Laying out a larger graph would hold up the page for seconds. */
const MAX_DRAWN = 600;
const ZOOM = { least: 0.1, legible: 0.6, most: 2, step: 1.25 };

const KIND_ICONS: Record<string, IconName> = {
  prompt: "spark",
  agent: "spark",
  script: "terminal",
  task: "terminal",
  sleep: "moon",
  sleep_until: "moon",
  wait_event: "hourglass",
  ask: "question",
  loop: "retry",
  missing: "warning",
};

interface GraphViewProps {
  graph: Graph;
  selectedId?: string;
  /** Set for a run's graph, in which visited nodes can be selected. */
  onSelect?(node: GraphNode): void;
}

export function GraphView(props: GraphViewProps): JSX.Element {
  const { nodes, edges } = props.graph;
  if (nodes.length === 0) return <EmptyState icon="workflows" title="There are no steps" />;
  if (nodes.length + edges.length <= MAX_DRAWN) return <Drawing {...props} />;
  return (
    <EmptyState
      icon="workflows"
      title={`${count(nodes.length)} steps are too many to draw`}
    />
  );
}

function Drawing({ graph, selectedId, onSelect }: GraphViewProps): JSX.Element {
  const layout = useMemo(() => layOut(graph), [shapeOf(graph)]);
  const canvas = useRef<HTMLDivElement>(null);
  const zoom = useSignal(1);
  const zoomTo = (wanted: number) => zoom.value = Math.min(Math.max(wanted, ZOOM.least), ZOOM.most);
  const fitting = () => {
    const { clientWidth, clientHeight } = canvas.current!;
    return Math.min(1, clientWidth / layout.width, (clientHeight - 1) / layout.height);
  };
  useLayoutEffect(() => void zoomTo(Math.max(fitting(), ZOOM.legible)), [layout]);
  return (
    <div class={onSelect ? "graph of-run" : "graph"}>
      <div
        ref={canvas}
        class="graph-canvas"
        role="group"
        aria-label="Graph"
        tabIndex={0}
        onPointerMove={({ buttons, pointerType, movementX, movementY, currentTarget }) =>
          pointerType === "mouse" && buttons === 1 &&
          currentTarget.scrollBy(-movementX, -movementY)}
      >
        <svg
          viewBox={`0 0 ${layout.width} ${layout.height}`}
          width={layout.width * zoom.value}
          height={layout.height * zoom.value}
        >
          {["arrow", "arrow-taken"].map((id) => (
            <marker
              key={id}
              id={id}
              refX={7}
              refY={4}
              markerWidth={8}
              markerHeight={8}
              orient="auto"
              markerUnits="userSpaceOnUse"
            >
              <path d="M0 0L8 4L0 8z" />
            </marker>
          ))}
          {graph.edges.map((edge, index) => (
            <Edge key={index} edge={edge} route={layout.routes[index]!} />
          ))}
          {graph.nodes.map((node, index) => (
            <Node
              key={node.id}
              node={node}
              box={layout.boxes[index]!}
              isSelected={node.id === selectedId}
              onSelect={onSelect && node.status && node.kind !== "end"
                ? () => onSelect(node)
                : undefined}
            />
          ))}
        </svg>
      </div>
      <div class="graph-tools">
        <IconButton icon="plus" label="Zoom in" onClick={() => zoomTo(zoom.value * ZOOM.step)} />
        <IconButton icon="minus" label="Zoom out" onClick={() => zoomTo(zoom.value / ZOOM.step)} />
        <IconButton icon="fit" label="Fit" onClick={() => zoomTo(fitting())} />
      </div>
    </div>
  );
}

function Edge({ edge, route }: { edge: GraphEdge; route: Layout["routes"][number] }): JSX.Element {
  const times = edge.taken ?? 0;
  return (
    <g class={`edge${times > 0 ? " taken" : ""}${edge.dashed ? " dashed" : ""}`}>
      <path d={route.path} marker-end={times > 0 ? "url(#arrow-taken)" : "url(#arrow)"} />
      <text x={route.label.x} y={route.label.y}>
        {plain(captionOf(edge))}
        {times > 1 && ` ×${count(times)}`}
      </text>
    </g>
  );
}

interface NodeProps {
  node: GraphNode;
  box: Layout["boxes"][number];
  isSelected: boolean;
  onSelect?: () => void;
}

function Node(
  { node, box: { x, y, width, height }, isSelected, onSelect }: NodeProps,
): JSX.Element {
  const { kind, status } = node;
  const name = plain(node.name);
  const tone = status ? toneOf(status) : kind === "missing" ? "red" : "";
  return (
    <g
      class={`node ${tone} ${status ? "visited" : ""}`}
      transform={`translate(${x - width / 2} ${y - height / 2})`}
      {...onSelect && {
        role: "button",
        tabindex: 0,
        "aria-pressed": isSelected,
        onClick: onSelect,
        onKeyDown: ({ key }: KeyboardEvent) => (key === "Enter" || key === " ") && onSelect(),
      }}
    >
      <rect width={width} height={height} rx={kind === "end" ? height / 2 : 8} />
      {kind === "end" ? <text class="node-end" x={width / 2} y={height / 2}>end</text> : (
        <>
          <g transform="translate(12 15)">
            <Icon name={status ? iconFor(status) : KIND_ICONS[kind] ?? "workflows"} />
          </g>
          <text class="node-name" x={37} y={16}>
            {name.length > MAX_NAME_CHARS && <title>{name}</title>}
            {name.length > MAX_NAME_CHARS ? `${name.slice(0, MAX_NAME_CHARS - 1)}…` : name}
          </text>
          <text class="node-note" x={37} y={32}>
            {node.tools && <title>Tools: {plain(node.tools.join(", ") || "none")}</title>}
            {node.backend && `${plain(node.backend)} · `}
            {noteOf(node)}
          </text>
        </>
      )}
    </g>
  );
}

/** A status is shown beside a count only if every counted step has it. */
function noteOf(node: GraphNode): string {
  const { kind, status, attempts = 0, steps = 0, unfinished = 0, failed = 0, cancelled = 0 } = node;
  if (!status) return kind.replace("_", " ");
  const word = labelFor(status);
  if (steps <= 1) return attempts > 1 ? `${word}, ${count(attempts)} attempts` : word;
  const share = (some: number, what: string) => `${count(some)} of ${count(steps)} ${what}`;
  if (failed > 0) return share(failed, "failed");
  if (cancelled > 0) return share(cancelled, "cancelled");
  if (unfinished > 1) return share(steps - unfinished, "done");
  return status === "succeeded" && kind !== "workflow"
    ? `${word} ×${count(steps)}`
    : `${word}, ${count(steps)} steps`;
}
