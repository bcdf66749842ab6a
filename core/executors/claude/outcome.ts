import { failureOf, type KnownFailure } from "../agents/failure.ts";
import type { TurnOutcome } from "../backend.ts";
import type { ProcessEnd } from "../process.ts";
import type { Conclusion } from "./transcript.ts";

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
    fix: "Resume as the user who started the run, with the same ~/.claude, or start a new run",
    permanent: true,
  },
  {
    sign: /^model_not_found/,
    fix: "Correct the state's `model`, or ray's --model",
    permanent: true,
  },
  {
    sign: /Input contained only whitespace|Input must be provided/,
    fix: "The state's prompt is empty: give it some text",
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
  conclusion: Conclusion | undefined,
  end: ProcessEnd,
  complaint: string,
): TurnOutcome {
  // What was concluded is paid for, and stands however the process ended. But a stop that cut
  // background work short leaves the turn to be taken again.
  const outcome = conclusion && readConclusion(conclusion, complaint);
  if (end.kind === "stopped") {
    return outcome?.kind === "answered" && !conclusion?.provisional ? outcome : end;
  }
  if (outcome) return outcome;
  if (end.kind === "timed_out") return end;
  if (end.kind === "not_started") {
    return { kind: "failed", message: `Cannot start Claude Code. ${end.reason}`, permanent: true };
  }
  const exit = `it exited with status ${end.code} and no result`;
  return failure(complaint ? `${exit}: ${complaint}` : exit);
}

function readConclusion(conclusion: Conclusion, complaint: string): TurnOutcome {
  const { result, closingText, errorCode, limitResetsAtMs, provisional } = conclusion;
  if (result.subtype === "error_max_budget_usd") {
    // The budget is checked after each request, the one that finishes the answer too.
    const finished = result.stop_reason === "end_turn" && closingText && !provisional;
    return finished ? { kind: "answered", text: closingText } : { kind: "out_of_budget" };
  }
  if (!result.is_error) return { kind: "answered", text: result.result ?? "" };

  const cause = result.result || result.errors?.join("; ") || complaint || result.subtype ||
    "it gave no reason";
  if (limitResetsAtMs === undefined) return failure(cause, errorCode);
  return { kind: "usage_limit", resetsAtMs: limitResetsAtMs, message: cause };
}

function failure(cause: string, errorCode = ""): TurnOutcome {
  const known = KNOWN_FAILURES.find(({ sign }) => sign.test(`${errorCode} ${cause}`));
  return failureOf("Claude Code", cause, known);
}
