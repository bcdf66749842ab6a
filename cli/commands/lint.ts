import { type Finding, SEVERITIES, type Severity } from "../../core/authoring/lint/finding.ts";
import { defineCommand } from "../command.ts";
import { type FlagValues, switchFlag, textFlag } from "../flags.ts";
import { stdout, warn } from "../terminal/output.ts";
import { oneOf } from "../values.ts";
import { type ScopeArgument, scopeArgument, WIN_FLAG } from "./scope_argument.ts";

const LINT_FLAGS = {
  json: switchFlag("print the findings as a JSON array"),
  level: textFlag(
    "LEVEL",
    "the least severity to show: error, warning (default) or info",
    oneOf(SEVERITIES),
  ),
  win: WIN_FLAG,
};

export const lintCommand = defineCommand({
  usage: "lint <workflow>",
  summary: "find mistakes in a workflow without running it",
  flags: LINT_FLAGS,
  invoke([argument = ""], flags) {
    const workflow = scopeArgument(argument);
    return { run: () => printFindings(workflow, flags), needs: () => workflow.needs() };
  },
});

async function printFindings(
  workflow: ScopeArgument,
  { json, level = "warning", win }: FlagValues<typeof LINT_FLAGS>,
): Promise<number> {
  const { lint, otherWarnings } = await import("../../core/authoring/lint/lint.ts");
  const scope = await workflow.load();
  const findings = lint(scope, win ? "windows" : "unix");
  otherWarnings(scope, findings).forEach(warn);
  const shown = findings
    .filter(({ severity }) => SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(level));
  if (json) {
    stdout.line(JSON.stringify(shown));
  } else {
    for (const { severity, message } of shown) stdout.line(`${severity}: ${message}`);
    stdout.line(totalsOf(findings) || "No issues found.");
  }
  return findings.some(({ severity }) => severity === "error") ? 1 : 0;
}

function totalsOf(findings: Finding[]): string {
  return SEVERITIES.flatMap((severity: Severity) => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    const plural = count === 1 || severity === "info" ? "" : "s";
    return count === 0 ? [] : `${count} ${severity}${plural}`;
  }).join(", ");
}
