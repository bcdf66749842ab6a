import { type Graph, type GraphNode, titleOf } from "../../forms/state/analysis/graph.ts";

const START_ID = "__start__";

const SHAPES: Record<GraphNode["kind"], (label: string) => string> = {
  prompt: (label) => `["${label}"]`,
  script: (label) => `{{"${label}"}}`,
  workflow: (label) => `[["${label}"]]`,
  missing: (label) => `["${label}"]`,
  end: () => `((" "))`,
};

/** Mermaid reads an id that opens with one of these as the start of a statement. */
const KEYWORD =
  /^\d*(end|graph|flowchart|subgraph|style|linkStyle|class|classDef|click|call|href|default|interpolate|direction|accTitle|accDescr|_self|_blank|_parent|_top)$/;

export function toMermaid({ entry, nodes, edges }: Graph): string {
  const ids = mermaidIds(nodes);
  const statements = [
    ...entry === undefined ? [] : [`${START_ID}((" "))`],
    ...nodes.map((node) => ids.get(node.id) + SHAPES[node.kind](asText(titleOf(node)))),
    ...entry === undefined ? [] : [`${START_ID} --> ${ids.get(entry)}`],
    ...edges.map(({ from, to, dashed, label }) =>
      `${ids.get(from)} ${dashed ? "-.->" : "-->"}|${edgeLabel(label)}| ${ids.get(to)}`
    ),
    ...nodes.filter(({ kind }) => kind === "missing")
      .map(({ id }) => `style ${ids.get(id)} stroke-dasharray: 5 5`),
  ];
  return `flowchart TD\n${statements.map((statement) => `    ${statement}\n`).join("")}`;
}

/** A node's id is its name, changed only if Mermaid forbids it or another node has it. */
function mermaidIds(nodes: GraphNode[]): Map<string, string> {
  const taken = new Set([START_ID]);
  let ends = 0;
  return new Map(nodes.map(({ id, name, kind }) => {
    const word = kind === "end" ? `__end_${++ends}__` : name.replace(/\W/g, "_") || "_";
    const base = KEYWORD.test(word) ? `state_${word}` : word;
    let unique = base;
    for (let count = 2; taken.has(unique); count++) unique = `${base}_${count}`;
    taken.add(unique);
    return [id, unique];
  }));
}

function edgeLabel(label: string): string {
  return /^[a-z -]+$/.test(label) ? label : `"${asText(label)}"`;
}

/** Even within quotes Mermaid obeys HTML, Markdown, maths, directives and `direction TB`. */
const MEANINGFUL = /["#&<>`%$*\\|:;\p{Cc}]|(?<=direction)\s/gu;

function asText(text: string): string {
  return text.replace(MEANINGFUL, (character) => `#${character.codePointAt(0)};`) || " ";
}
