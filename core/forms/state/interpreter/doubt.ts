// Whether an at_most_once state that gave no move may have had its effect.

import type { Agent } from "../agent.ts";
import { type Change, pause } from "./change.ts";
import type { Setback } from "./setback.ts";

/**
 * - `cut_off`: its work stopped midway, so only a person can say whether it may go on.
 * - `acted`: it has worked. A turn may go on in that conversation, but nothing may start over.
 * - `nothing`: it never began, or it said itself that it failed.
 */
export type Reach = "cut_off" | "acted" | "nothing";

/** `spentUsd` is what the attempt cost, which tells a turn that began from one turned away. */
export function reachOf({ progress }: Agent, setback: Setback, spentUsd: number): Reach {
  const ofEarlierTurns = progress?.cutShort || progress?.reminder ? "acted" : "nothing";
  const ofRefusedTurn = spentUsd > 0 ? "cut_off" : ofEarlierTurns;
  switch (setback.kind) {
    case "interrupted":
    case "turn_failed":
      return "cut_off";
    case "script_failed":
      return setback.reason === "timeout" || setback.reason === "signal" ? "cut_off" : "nothing";
    case "bad_output":
    case "cut_short":
      return "acted";
    case "usage_limit":
      return ofRefusedTurn;
    case "blocked":
      // Any other reason refuses what the state said, or its next turn.
      return ["claude_error", "prompt_error"].includes(setback.reason) ? ofRefusedTurn : "acted";
  }
}

export function inDoubt(agent: Agent, why: string): Change {
  const error = `${why}. It is at_most_once, so its outcome is unknown. ` +
    "Check whether it had its effect; to run it again, resume or retry with --force";
  return pause(agent, "outcome_unknown", error);
}
