import type { Box, Drawing, DrawnNode, Point } from "./layout.ts";
import { type Markup, markup } from "./markup.ts";

/** How far a hexagon's corners, and a workflow's second border, are set in. */
const INSET_PX = 10;

/** `linkOf` gives the address that a click on a node opens, if it has one. */
export function toSvg(drawing: Drawing, linkOf: (node: DrawnNode) => string | undefined): Markup {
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
