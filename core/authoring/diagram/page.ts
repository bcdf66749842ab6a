// A diagram as one page. It has no script: a node is a link, and CSS shows the linked source.

import { basename } from "node:path";
import { stringify } from "yaml";
import { type Graph, type GraphNode, titleOf } from "../../forms/state/analysis/graph.ts";
import { type Scope, type State, stateOf } from "../../forms/state/scopes/scope.ts";
import { settingsOf } from "../convert.ts";
import { type Box, type Drawing, type DrawnNode, layOut, type Point } from "./layout.ts";
import { type Markup, markup } from "./markup.ts";

const STYLE = markup`
:root { color-scheme: light dark; --paper: Canvas; --ink: CanvasText; --line: #7d8590; --accent: #3b82f6 }
body { margin: 0; height: 100vh; display: grid; grid-template-columns: 3fr 2fr; font: 15px system-ui, sans-serif }
main, aside { overflow: auto; padding: 0 20px }
aside { border-left: 1px solid var(--line) }
h1, h2 { font-size: 18px; overflow-wrap: anywhere }
pre, text { font: 13px ui-monospace, monospace }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
section:not(:target), section:target ~ p { display: none }
svg { display: block; margin: auto; overflow: visible }
text { fill: var(--ink); text-anchor: middle; dominant-baseline: central }
.label { stroke: var(--paper); stroke-width: 6px; stroke-linejoin: round; paint-order: stroke }
.edge { fill: none; stroke: var(--line); stroke-width: 1.4; marker-end: url(#arrow) }
.node path, .end { fill: var(--paper); stroke: var(--ink); stroke-width: 1.4 }
.dashed, .missing path { stroke-dasharray: 5 4 }
.start { fill: var(--ink) }
marker { fill: var(--line) }
a:hover path, a:focus path { stroke: var(--accent); stroke-width: 3 }
@media (max-width: 800px) { body { grid-template: 3fr 2fr / 1fr } }
`;

export function toPage(scope: Scope, graph: Graph): string {
  const title = scope.manifest.name || basename(scope.location);
  const described = graph.nodes.filter(({ kind }) => kind !== "end");
  const anchors = new Map(described.map(({ id }, index) => [id, `source-${index}`]));
  const picture = toSvg(
    layOut({ ...graph, nodes: graph.nodes.map((node) => ({ ...node, name: titleOf(node) })) }),
    ({ id }) => anchors.has(id) ? `#${anchors.get(id)}` : undefined,
  );
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${STYLE}</style>
</head>
<body>
<main><h1>${title}</h1>
${picture}
</main>
<aside>
${described.map((node) => sectionOf(node, anchors.get(node.id)!, scope))}
<p>Click a state to read its source.</p>
</aside>
</body>
</html>
`.source;
}

function sectionOf({ id, name, kind }: GraphNode, anchor: string, scope: Scope): Markup {
  const state = stateOf(scope, id);
  const text = state
    ? sourceOf(state)
    : kind === "workflow"
    ? "This is another workflow, which has a diagram of its own."
    : "The workflow has no such state.";
  return markup`<section id="${anchor}"><h2>${
    state ? id : name
  }</h2><pre>\n${text}</pre></section>`;
}

function sourceOf(state: State): string {
  if (state.type === "broken") return state.problem;
  const settings = settingsOf(state);
  if (Object.keys(settings).length === 0) return state.body;
  return `---\n${stringify(settings, { lineWidth: 0 })}---\n${state.body}`;
}

/** How far a hexagon's corners, and a workflow's second border, are set in. */
const INSET_PX = 10;

/** `linkOf` gives the address that a click on a node opens, if it has one. */
function toSvg(drawing: Drawing, linkOf: (node: DrawnNode) => string | undefined): Markup {
  const { width, height, nodes, edges } = drawing;
  return markup`<svg width="${width}" height="${height}" aria-label="The workflow's states">
<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
${edges.map(drawEdge)}
${edges.map(({ x, y, label }) => markup`<text class="label" x="${x}" y="${y}">${label}</text>`)}
${nodes.map((node) => drawNode(node, linkOf(node)))}
</svg>`;
}

function drawEdge({ points, dashed }: Drawing["edges"][number]): Markup {
  return markup`<path class="${dashed ? "edge dashed" : "edge"}" d="${curveAlong(points)}"/>`;
}

/** Each inner point bends the line between the middles of its two segments. */
function curveAlong(points: Point[]): Markup[] {
  return points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0) return markup`M${x} ${y}`;
    if (!next) return markup`L${x} ${y}`;
    return markup`Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  });
}

function drawNode(node: DrawnNode & Box, link: string | undefined): Markup {
  const { kind, name, x, y, width } = node;
  if (kind === "start" || kind === "end") {
    return markup`<circle class="${kind}" cx="${x}" cy="${y}" r="${width / 2}"/>`;
  }
  const shape = markup`<g class="node ${kind}" transform="translate(${x} ${y})">
<path d="${outlineOf(node)}"/><text>${name}</text></g>`;
  return link === undefined ? shape : markup`<a href="${link}">${shape}</a>`;
}

function outlineOf({ kind, width, height }: DrawnNode & Box): Markup {
  const [right, bottom] = [width / 2, height / 2];
  const inner = right - INSET_PX;
  if (kind === "script") {
    return markup`M${-right} 0L${-inner} ${-bottom}H${inner}L${right} 0L${inner} ${bottom}H${-inner}z`;
  }
  const box = markup`M${-right} ${-bottom}H${right}V${bottom}H${-right}z`;
  if (kind !== "workflow") return box;
  return markup`${box}M${-inner} ${-bottom}V${bottom}M${inner} ${-bottom}V${bottom}`;
}
