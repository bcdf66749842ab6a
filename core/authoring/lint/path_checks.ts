// Checks of the ways into and out of a state.

import type { Outline, OutlinedState } from "../analysis/outline.ts";
import { distancesFrom, resultStatesFrom } from "../analysis/paths.ts";
import type { StateFindings } from "./finding.ts";

export function pathChecker(outline: Outline): (outlined: OutlinedState) => StateFindings {
  const reached = distancesFrom(outline, outline.entries);
  // A broken file's transitions are unknown, and it is reported already.
  const neverReturns = (file: string): boolean =>
    outline.states.get(file)?.state.type !== "broken" &&
    resultStatesFrom(outline, [file]).length === 0;

  return function* ({ state, transitions }): StateFindings {
    if (outline.entries.length > 0 && !reached.has(state.name)) {
      const text = "no path leads here from the entry state. Add a transition, or delete it";
      yield { check: "unreachable-state", line: state.line, text };
    }
    if (state.type === "prompt" && transitions.length === 0) {
      const text = "the prompt has no transition. Show the model a tag, or add allowed_transitions";
      yield { check: "dead-end-state", line: state.line, text };
    }
    for (const { tag, shape, to, line } of transitions) {
      if (shape.flow !== "calls") continue;
      for (const callee of to?.files.filter(neverReturns) ?? []) {
        const text = `<${tag}> never returns, since ${callee} cannot reach a <result>. Add one`;
        yield { check: "call-without-result-path", line, text };
      }
    }
  };
}
