import { failureOf, type KnownFailure, unfinishedTurn } from "../failure.ts";
import type { TurnOutcome } from "../backend.ts";
import type { ProcessEnd } from "../../processes/process.ts";
import type { Conclusion, Ending } from "./transcript.ts";

const KNOWN_FAILURES: KnownFailure[] = [
  {
    sign: /^authentication_failed|Not logged in/,
    fix: "Log in by running `claude`, or set ANTHROPIC_API_KEY to a valid key",
    permanent: true,
  },
  {
    sign: /^billing_error|Credit balance is too low/,
    fix: "Add credit to the account, or log in to another",
    permanent: true,
  },
  {
    sign: /cannot be used with root/,
    fix: "Run ray as another user, or with --dangerously-skip-permissions=false",
    permanent: true,
  },
  {
    sign: /No conversation found/,
    fix: "Put it back in ~/.claude, or resume or retry with --fresh to go on without it",
    permanent: true,
  },
  {
    sign: /^model_not_found/,
    fix: "Correct the state's `model`, or ray's --model",
    permanent: true,
  },
  {
    sign: /stdin input exceeds/,
    fix: "Shorten the prompt or its input",
    permanent: true,
  },
  {
    sign: /unknown option/,
    fix: "Update Claude Code with `claude update`",
    permanent: true,
  },
  {
    sign: /Prompt is too long/,
    fix: "Shorten the prompt or its input, or start a new conversation with <reset>",
    permanent: false,
  },
];

/** `complaint` explains an exit that came with no result. */
export function decideOutcome(
  { conclusion, answer, isSettled, unfinished, aborted }: Ending,
  end: ProcessEnd,
  complaint: string,
): TurnOutcome {
  // What was concluded is paid for, and stands however the process ended. But a stop that cut
  // background work short leaves the turn to be taken again.
  if (isSettled) return { kind: "answered", text: answer };
  if (unfinished !== undefined) return unfinishedTurn("Claude Code", unfinished);
  const outcome = conclusion && readConclusion(conclusion, answer, complaint);
  if (end.kind === "stopped") {
    return outcome?.kind === "answered" && !conclusion?.provisional ? outcome : end;
  }
  if (outcome) return outcome;
  if (end.kind === "timed_out") return end;
  if (end.kind === "not_started") {
    return { kind: "failed", message: `Cannot start Claude Code. ${end.reason}`, permanent: true };
  }
  if (aborted || end.code === 0) {
    const why = aborted ? `it was interrupted (${aborted})` : complaint;
    return unfinishedTurn("Claude Code", why || "it exited with no answer from the model");
  }
  const exit = `it exited with status ${end.code} and no result`;
  return failure(complaint ? `${exit}: ${complaint}` : exit);
}

function readConclusion(conclusion: Conclusion, text: string, complaint: string): TurnOutcome {
  const { result, errorCode, limit, provisional } = conclusion;
  if (result.subtype === "error_max_budget_usd") {
    // The budget is checked after each request, the one that finishes the answer too.
    const finished = result.stop_reason === "end_turn" && text && !provisional;
    return finished ? { kind: "answered", text } : { kind: "out_of_budget" };
  }
  if (!result.is_error) return { kind: "answered", text };

  const cause = result.result || result.errors?.join("; ") || complaint || result.subtype ||
    "it gave no reason";
  return limit ? { kind: "usage_limit", ...limit, message: cause } : failure(cause, errorCode);
}

function failure(cause: string, errorCode = ""): TurnOutcome {
  const known = KNOWN_FAILURES.find(({ sign }) => sign.test(`${errorCode} ${cause}`));
  return failureOf("Claude Code", cause, known);
}
