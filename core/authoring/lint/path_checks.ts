// Checks of the ways into and out of a state.

import type { Outline, OutlinedState } from "../analysis/outline.ts";
import { distancesFrom, resultStatesFrom } from "../analysis/paths.ts";
import type { Remarks } from "./finding.ts";

export function pathChecker(outline: Outline): (outlined: OutlinedState) => Remarks {
  const reached = distancesFrom(outline, outline.entries);
  // Where the transitions of a file are unknown, its own error says enough.
  const neverReturns = (file: string): boolean =>
    outline.states.get(file)?.state.type !== "broken" &&
    resultStatesFrom(outline, [file]).length === 0;

  return function* ({ state, transitions }): Remarks {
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
