// `ray lint`, `ray diagram` and `ray convert`: they read a workflow, and do not run it.

import { loadConfig } from "../project/config.ts";
import { basename, resolve } from "node:path";
import { type Finding, SEVERITIES, type Severity } from "../../core/authoring/lint/finding.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { workflowsIn } from "../../core/forms/state/scopes/discovery.ts";
import { listFiles, type ScopeSource } from "../../core/forms/state/scopes/load.ts";
import { hasScheme, kindOf } from "../../core/forms/state/scopes/location.ts";
import { quote } from "../../core/forms/state/scopes/problems.ts";
import type { Scope } from "../../core/forms/state/scopes/scope.ts";
import { defineCommand, type Needs } from "../command.ts";
import { type FlagValues, switchFlag, textFlag, usageError } from "../flags.ts";
import { commandLinePool, findProject } from "../project/project.ts";
import { stderr, stdout, warn } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";
import { oneOf } from "../values.ts";

const WIN_FLAG = switchFlag("read the .ps1 and .bat scripts instead of the .sh ones");

interface ScopeArgument {
  location: string;
  source: ScopeSource;
  load(): Promise<Scope>;
  needs(outputFile?: string): Needs;
}

export function scopeArgument(argument: string): ScopeArgument {
  if (argument === "") {
    const hint = "Give the path of a folder, a .zip or a .yaml file";
    throw usageError("No workflow was named", hint);
  }
  const isUrl = hasScheme(argument);
  const location = isUrl ? argument : resolve(argument);
  const source = commandLinePool(findProject(Deno.cwd()), undefined);
  return {
    location,
    source,
    async load() {
      const { loadWholeScope } = await import("../../core/forms/state/analysis/whole_scope.ts");
      return await loadWholeScope(location, source);
    },
    needs: (outputFile) => ({
      read: isUrl ? [] : [location],
      write: outputFile === undefined ? [] : [resolve(outputFile)],
    }),
  };
}

const LINT_FLAGS = {
  level: textFlag(
    "LEVEL",
    "the least severity to show: error, warning (default) or info",
    oneOf(SEVERITIES),
  ),
  win: WIN_FLAG,
};

export const lintCommand = defineCommand({
  usage: "lint <workflow>",
  summary: "find mistakes in a workflow, or a folder of them, without running it",
  flags: LINT_FLAGS,
  invoke([argument = ""], flags) {
    const workflow = scopeArgument(argument);
    return { run: () => printFindings(workflow, flags), needs: () => workflow.needs() };
  },
});

interface Linted {
  /** Those of a folder of workflows each name theirs. */
  findings: (Finding & { workflow?: string })[];
  /** Those of loading it that no finding repeats. */
  warnings: string[];
}

/** `members` are the names of the workflows, if it is a folder of them. */
export async function lintWorkflow(
  argument: ScopeArgument,
  win = false,
): Promise<Linted & { members: string[] }> {
  const locations = await workflowsIn(argument.location);
  const members = locations.map((location) => basename(location));
  if (members.length === 0) return { ...await lintOne(argument, win), members };
  const all: Linted[] = [];
  for (const location of locations) {
    const workflow = basename(location);
    const { findings, warnings } = await lintOne(scopeArgument(location), win).catch(notLoaded);
    all.push({
      findings: findings.map((one) => ({
        ...one,
        // The findings of a YAML workflow already begin with its name.
        message: one.message.startsWith(`${workflow}:`)
          ? one.message
          : `${workflow}: ${one.message}`,
        workflow,
      })),
      warnings,
    });
  }
  const findings = all.flatMap(({ findings }) => findings);
  return { findings, warnings: all.flatMap(({ warnings }) => warnings), members };
}

/** One workflow that cannot be loaded must not hide the mistakes of the others. */
function notLoaded(error: unknown): Linted {
  if (!(error instanceof RaylineError)) throw error;
  const message = explain(error);
  return {
    findings: [{ severity: "error", file: "", message, check: "load-error", line: 0 }],
    warnings: [],
  };
}

async function lintOne(workflow: ScopeArgument, win: boolean): Promise<Linted> {
  const { lint, otherWarnings } = await import("../../core/authoring/lint/lint.ts");
  const scope = await workflow.load();
  // Most workflows name no limit, and are then linted whatever state the config is in.
  const limits = Object.values(scope.states).some(({ limit }) => limit)
    ? loadConfig(findProject(Deno.cwd()), warn).limit ?? []
    : [];
  const findings = lint(scope, win ? "windows" : "unix", limits);
  return { findings, warnings: otherWarnings(scope, findings) };
}

async function printFindings(
  workflow: ScopeArgument,
  { level = "warning", win }: FlagValues<typeof LINT_FLAGS>,
): Promise<number> {
  const { findings, warnings, members } = await lintWorkflow(workflow, win);
  warnings.forEach(warn);
  const shown = findings
    .filter(({ severity }) => SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(level));
  const lines = shown.map(({ severity, message }) => `${severity}: ${message}`);
  const totals = totalsOf(findings);
  const summary = shown.length > 0
    ? totals
    : `No issues found.${totals && ` --level info shows ${totals}.`}`;
  if (members.length > 0) lines.unshift(`Checked ${members.join(", ")}`);
  report(shown, () => [...lines, summary].join("\n"));
  return findings.some(({ severity }) => severity === "error") ? 1 : 0;
}

function totalsOf(findings: Finding[]): string {
  return SEVERITIES.flatMap((severity: Severity) => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    const plural = count === 1 || severity === "info" ? "" : "s";
    return count === 0 ? [] : `${count} ${severity}${plural}`;
  }).join(", ");
}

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
  const { graphOf } = await import("../../core/forms/state/analysis/graph.ts");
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

export const convertCommand = defineCommand({
  usage: "convert <folder-or-zip>",
  summary: "rewrite a workflow as one YAML file",
  flags: { output: textFlag("FILE", "write it there instead of to stdout") },
  invoke([argument = ""], { output }) {
    const workflow = scopeArgument(argument);
    return { run: () => convert(workflow, output), needs: () => workflow.needs(output) };
  },
});

async function convert(workflow: ScopeArgument, output: string | undefined): Promise<number> {
  const { location, source } = workflow;
  if (kindOf(location) === "yaml") {
    const hint = "Give a folder or a .zip file";
    throw usageError(`${location} is YAML already`, hint);
  }
  const { leftBehind, toYamlScope } = await import("../../core/authoring/convert.ts");
  const scope = await workflow.load();
  const yaml = toYamlScope(scope);
  scope.warnings.forEach(warn);
  for (const name of leftBehind(scope, await listFiles(location, source))) {
    warn(`${name} is not a state and is left out`);
  }
  if (output === undefined) stdout.line(yaml);
  else writeOutput(output, yaml);
  return 0;
}

function writeOutput(file: string, text: string): void {
  withWriteErrors(file, () => Deno.writeTextFileSync(file, text));
  stderr.line(`Wrote ${file}`);
  report({ file }, () => undefined);
}

export function withWriteErrors(file: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    if (error instanceof Deno.errors.NotCapable || !(error instanceof Error)) throw error;
    throw usageError(
      `Cannot write ${file}: ${error.message.split(":", 1)[0]}`,
      "Name a file in a folder that exists and that you may write to",
    );
  }
}
