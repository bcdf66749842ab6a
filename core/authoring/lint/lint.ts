import { basename } from "node:path";
import { noteAt } from "../../forms/state/scopes/problems.ts";
import type { Scope } from "../../forms/state/scopes/scope.ts";
import type { Platform } from "../../forms/state/scopes/state_name.ts";
import { type Outline, outlineOf } from "../analysis/outline.ts";
import { type Check, CHECKS, type Finding, SEVERITIES, type StateFinding } from "./finding.ts";
import { checkSettings } from "./settings_checks.ts";
import { checkTransitions, pathChecker } from "./transition_checks.ts";
import { variableChecker } from "./variable_checks.ts";

/** The checks that repeat what loading the scope warns of. */
const LOADER_CHECKS: readonly Check[] = ["unknown-field", "frontmatter-parse-error"];

export function lint(scope: Scope, platform: Platform): Finding[] {
  const outline = outlineOf(scope, platform);
  const checkPaths = pathChecker(outline);
  const checkVariables = variableChecker(outline);
  const ofStates = outline.states.values().flatMap((outlined) =>
    [
      ...checkSettings(outlined.state, scope),
      ...checkTransitions(outlined.transitions, outline),
      ...checkPaths(outlined),
      ...checkVariables(outlined),
    ].map((found) => findingOf(found, outlined.state.name, scope))
  );
  const all = [...checkEntry(outline), ...ofStates];
  return [...new Map(all.map((finding) => [finding.message, finding])).values()].sort(inOrder);
}

/** What a run would warn of that no check covers, such as a stray key in the manifest. */
export function otherWarnings(scope: Scope, findings: Finding[]): string[] {
  const covered = findings.filter(({ check }) => LOADER_CHECKS.includes(check))
    .map(({ file, line }) =>
      scope.kind === "yaml"
        ? noteAt({ file: scope.location, line }, "")
        : noteAt({ file: `${scope.location}/${file}`, line }, "")
    );
  return scope.warnings.filter((warning) => !covered.some((start) => warning.startsWith(start)));
}

function checkEntry({ entries }: Outline): Finding[] {
  if (entries.length === 1) return [];
  const check = entries.length === 0 ? "no-entry-point" : "ambiguous-entry-point";
  const message = entries.length === 0
    ? "the workflow has no entry state. Add START or 1_START"
    : `the workflow has several entry states: ${entries.join(", ")}. Keep one`;
  return [{ severity: CHECKS[check], file: "", message, check, line: 0 }];
}

function findingOf({ check, line, text }: StateFinding, file: string, scope: Scope): Finding {
  const message = scope.kind === "yaml"
    ? noteAt({ file: basename(scope.location), line }, `${file}: ${text}`)
    : noteAt({ file, line }, text);
  return { severity: CHECKS[check], file, message, check, line };
}

function inOrder(a: Finding, b: Finding): number {
  const compare = (x: string, y: string): number => Number(x > y) - Number(x < y);
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
    compare(a.file, b.file) || compare(a.check, b.check) || a.line - b.line;
}
