import type { ProcessEnd } from "../../processes/process.ts";
import type { TurnOutcome } from "../backend.ts";
import { failureOf, type KnownFailure, unfinishedTurn } from "../failure.ts";
import type { ResultMessage } from "./messages.ts";
import type { Conclusion, Ending } from "./transcript.ts";

const KNOWN_FAILURES: KnownFailure[] = [
  {
    pattern: /^authentication_failed|Not logged in/,
    fix: "Log in by running `claude`, or set ANTHROPIC_API_KEY to a valid key",
  },
  {
    pattern: /^billing_error|Credit balance is too low/,
    fix: "Add credit to the account, or log in to another",
  },
  {
    pattern: /cannot be used with root/,
    fix: "Run ray as another user, or with --dangerously-skip-permissions=false",
  },
  {
    pattern: /No conversation found/,
    fix: "Put it back in ~/.claude, or resume or retry with --fresh to go on without it",
  },
  { pattern: /^model_not_found/, fix: "Correct the state's `model`, or ray's --model" },
  { pattern: /stdin input exceeds/, fix: "Shorten the prompt or its input" },
  { pattern: /unknown option/, fix: "Update Claude Code with `claude update`" },
  {
    pattern: /Prompt is too long/,
    fix: "Shorten the prompt or its input, or start a new conversation with <reset>",
    isTransient: true,
  },
];

/** `errorOutput` explains an exit that came with no result. */
export function decideOutcome(
  { conclusion, answer, isAnswerFinal, unfinished, aborted }: Ending,
  end: ProcessEnd,
  errorOutput: string,
): TurnOutcome {
  // An answer is paid for, so it counts however the process ended. But if a stop interrupted
  // background work, the turn must run again.
  if (isAnswerFinal) return { kind: "answered", text: answer };
  if (unfinished !== undefined) return unfinishedTurn("Claude Code", unfinished);
  const outcome = conclusion && readConclusion(conclusion, answer, errorOutput);
  if (end.kind === "stopped") {
    return outcome?.kind === "answered" && !conclusion?.provisional ? outcome : end;
  }
  if (outcome) return outcome;
  if (end.kind === "timed_out") return end;
  if (end.kind === "not_started") {
    return { kind: "failed", message: `Cannot start Claude Code. ${end.reason}`, permanent: true };
  }
  if (aborted || end.code === 0) {
    const why = aborted ? `it was interrupted (${aborted})` : errorOutput;
    return unfinishedTurn("Claude Code", why || "it exited with no answer from the model");
  }
  const exit = `it exited with status ${end.code} and no result`;
  return failure(errorOutput ? `${exit}: ${errorOutput}` : exit);
}

function readConclusion(conclusion: Conclusion, text: string, errorOutput: string): TurnOutcome {
  const { result, errorCode, limit, provisional } = conclusion;
  if (result.subtype === "error_max_budget_usd") {
    // The budget is checked after each request, the one that finishes the answer too.
    const finished = result.stop_reason === "end_turn" && text && !provisional;
    return finished ? { kind: "answered", text } : { kind: "out_of_budget" };
  }
  if (!result.is_error) return { kind: "answered", text };

  const cause = result.result || result.errors?.join("; ") || errorOutput || result.subtype ||
    "it gave no reason";
  return limit ? { kind: "usage_limit", ...limit, message: cause } : failure(cause, errorCode);
}

function failure(cause: string, errorCode = ""): TurnOutcome {
  const known = KNOWN_FAILURES.find(({ pattern }) => pattern.test(`${errorCode} ${cause}`));
  return failureOf("Claude Code", cause, known);
}

// Claude Code calls a turn a success whenever it met no error, even one that a hook blocked.

/** Why the CLI stopped before the model had ended its answer, unless a retry may fix that. */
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
