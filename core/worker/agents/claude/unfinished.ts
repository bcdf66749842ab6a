// Claude Code calls a turn a success whenever it met no error, even one that a hook blocked.

import type { ResultMessage } from "./messages.ts";

/** Why the CLI stopped before the model had ended its answer, unless a retry may mend that. */
export function whyUnfinished(result: ResultMessage, hookReason?: string): string | undefined {
  const { terminal_reason: ending = "completed", stop_reason: stop = "end_turn" } = result;
  const said = result.result || result.errors?.join("; ");
  if (result.is_error) {
    const isFinal = ending === "max_turns" || stop === "refusal" ||
      result.api_error === "max_output_tokens";
    return isFinal ? said || ending : undefined;
  }
  if (result.num_turns === 0) {
    // A hook's message ends with a copy of the prompt.
    return said?.split("\n\nOriginal prompt:")[0] || "the model was never asked";
  }
  if (ending.includes("hook")) return `a hook stopped it (${hookReason ?? ending})`;
  if (ending !== "completed") return ending;
  return isEndOfReply(stop) ? undefined : `the model stopped on ${stop}`;
}

export function isEndOfReply(stopReason: string | undefined): boolean {
  return stopReason === "end_turn" || stopReason === "stop_sequence";
}

/** The result for a background task's notice that the model was not asked about. */
export function isNoticeOnly(result: ResultMessage): boolean {
  if (result.is_error || result.num_turns !== 0) return false;
  return result.origin?.kind === "task-notification" || !(result.result || result.prompt_ending);
}

/** A hook that stops the turn prints `{"continue": false, "stopReason": "..."}`. */
export function stopReasonOfHook(stdout = ""): string | undefined {
  try {
    const { continue: goesOn, stopReason } = JSON.parse(stdout);
    return goesOn === false && typeof stopReason === "string" ? stopReason : undefined;
  } catch {
    return undefined;
  }
}
