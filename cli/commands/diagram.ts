import { quote } from "../../core/forms/state/scopes/problems.ts";
import { defineCommand } from "../command.ts";
import { switchFlag, textFlag, usageError } from "../flags.ts";
import { stdout, warn } from "../terminal/output.ts";
import { writeOutput } from "./output_file.ts";
import { type ScopeArgument, scopeArgument, WIN_FLAG } from "./scope_argument.ts";

const DEFAULT_PAGE = "diagram.html";

export const diagramCommand = defineCommand({
  usage: "diagram <workflow>",
  summary: "draw a workflow, as Mermaid or as a web page",
  flags: {
    html: switchFlag("write a page that shows each state's source"),
    output: textFlag("FILE", `where --html writes (default: ${DEFAULT_PAGE})`),
    win: WIN_FLAG,
  },
  invoke([argument = ""], { html, output, win = false }) {
    if (output !== undefined && !html) {
      throw usageError("--output needs --html", "Add --html, or save the Mermaid text with > FILE");
    }
    const workflow = scopeArgument(argument);
    const page = html ? output ?? DEFAULT_PAGE : undefined;
    return { run: () => draw(workflow, win, page), needs: () => workflow.needs(page) };
  },
});

async function draw(workflow: ScopeArgument, windows: boolean, page?: string): Promise<number> {
  const { graphOf } = await import("../../core/authoring/analysis/graph.ts");
  const scope = await workflow.load();
  const graph = graphOf(scope, { windows });
  scope.warnings.forEach(warn);
  if (graph.entry === undefined) {
    warn("No start is drawn. Give the workflow exactly one START or 1_START");
  }
  for (const { kind, name } of graph.nodes) {
    if (kind === "missing") warn(`State ${quote(name)} does not exist. ray lint says who names it`);
  }
  if (page === undefined) {
    const { toMermaid } = await import("../../core/authoring/diagram/mermaid.ts");
    stdout.line(toMermaid(graph));
  } else {
    const { toPage } = await import("../../core/authoring/diagram/page.ts");
    writeOutput(page, toPage(scope, graph));
  }
  return 0;
}
