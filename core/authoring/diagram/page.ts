// A diagram as one page. It has no script: a node is a link, and CSS shows the linked source.

import { basename } from "node:path";
import { stringify } from "yaml";
import { type Scope, type State, stateOf } from "../../forms/state/scopes/scope.ts";
import { settingsOf } from "../convert/settings.ts";
import type { Graph, GraphNode } from "../analysis/graph.ts";
import { layOut } from "./layout.ts";
import { type Markup, markup } from "./markup.ts";
import { toSvg } from "./svg.ts";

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
    layOut(graph),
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
