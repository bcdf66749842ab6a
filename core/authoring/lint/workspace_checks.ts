// Checks that what a state uses of a workspace is there.

import type { OutlinedState } from "../../forms/state/analysis/outline.ts";
import { isComputed } from "../../forms/state/analysis/tags.ts";
import { parseSwitch } from "../../forms/state/language/ask.ts";
import { quote } from "../../forms/state/scopes/problems.ts";
import type { Scope } from "../../forms/state/scopes/scope.ts";
import type { StateFinding, StateFindings } from "./finding.ts";

export function* checkWorkspaceTags({ transitions }: OutlinedState, scope: Scope): StateFindings {
  for (const { tag, shape, attributes, line } of transitions) {
    const [diff, workspace] = [attributes.get("diff"), attributes.get("workspace")];
    // On a `<fork>`, any other value is a variable.
    if (tag === "fork-workflow" && workspace && workspace !== "own" && !isComputed(workspace)) {
      const text = `workspace of <${tag}> cannot be ${quote(workspace)}. Write own`;
      yield { check: "invalid-attribute", line, text };
    }
    if (scope.manifest.workspace) continue;
    if (tag === "ask" && parseSwitch(diff ?? "")) yield needsWorkspace('diff="true"', line);
    if (shape.flow === "forks" && workspace === "own") {
      yield needsWorkspace('workspace="own"', line);
    }
  }
}

/** Only a warning, since the start or a calling workflow may bring one. */
export function needsWorkspace(written: string, line: number): StateFinding {
  const text = `${written} needs a workspace. ` +
    "Put workspace: worktree in the manifest, or start the run with --worktree";
  return { check: "missing-workspace", line, text };
}
