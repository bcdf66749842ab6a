import type { Turn, TurnOutcome } from "../backend.ts";
import { failureOf, type KnownFailure, unfinishedTurn } from "../failure.ts";
import type { CliEnd } from "../follow_cli.ts";
import { usageLimitIn } from "../usage_limit.ts";
import type { Reply } from "./messages.ts";
import type { Transcript } from "./transcript.ts";

const KNOWN_FAILURES: KnownFailure[] = [
  {
    pattern: /^401\b|No API key|No models available/,
    fix: "Log in with /login inside `pi`, or set the provider's API key",
  },
  {
    pattern: /^402\b|credit balance is too low|insufficient_quota/i,
    fix: "Add credit to the account, or use another provider",
  },
  {
    pattern: /^404\b|Model ".*" not found|Unknown provider/,
    fix: "Correct the state's `model`, ray's --model or the manifest's provider. " +
      "`pi --list-models` shows the choices",
  },
  {
    pattern: /No session found|Session found in different project/,
    fix: "Put it back in ~/.pi, or resume or retry with --fresh to go on without it",
  },
  {
    pattern: /Failed to load extension/,
    fix: "Correct the extension, or its path in the manifest",
  },
  {
    pattern: /pi: (command )?not found|Unknown option|does not provide an export named/,
    fix: "Install the current @earendil-works/pi-coding-agent, under Node 22.19 or later",
  },
  {
    pattern: /prompt is too long|context.(length|window)/i,
    fix: "Shorten the prompt or its input, or start a new conversation with <reset>",
    isTransient: true,
  },
];

/** pi exits 0 after most failures, so its last reply decides and its status only explains. */
export function decideOutcome(
  { lastReply: reply, answer }: Transcript,
  { end, errorOutput }: CliEnd,
  turn: Turn,
  nowMs: number,
): TurnOutcome {
  const unfinished = reply && whyUnfinished(reply);
  // An answer is paid for, so it counts however the process ended.
  if (reply?.stopReason === "stop" && !unfinished) return { kind: "answered", text: answer.text };
  if (end.kind === "stopped") return end;
  // When we stop pi for a timeout, it reports the request as aborted.
  if (unfinished && (end.kind === "exited" || reply.stopReason !== "aborted")) {
    return unfinishedTurn("pi", unfinished);
  }
  if (reply?.stopReason === "error") {
    const cause = reply.errorMessage || "it gave no reason";
    const isKnown = KNOWN_FAILURES.some(({ pattern }) => pattern.test(cause));
    return (!isKnown && usageLimitIn(cause, piModelKey(turn), nowMs)) || failure(cause);
  }
  if (end.kind === "timed_out") return end;
  if (end.kind === "not_started") {
    return { kind: "failed", message: `Cannot start pi. ${end.reason}`, permanent: true };
  }
  if (end.code === 0 && !KNOWN_FAILURES.some(({ pattern }) => pattern.test(errorOutput))) {
    const why = reply
      ? "a tool or an extension ended it before the model answered"
      : "the model gave no answer, as when an extension or a command takes the prompt";
    return unfinishedTurn("pi", errorOutput ? `${why}: ${errorOutput}` : why);
  }
  const exit = `it exited with status ${end.code} and no answer`;
  return failure(errorOutput ? `${exit}: ${errorOutput}` : exit);
}

function whyUnfinished({ stopReason, rawStopReason, errorMessage }: Reply): string | undefined {
  if (stopReason === "length") return "the model reached its limit of output tokens (length)";
  if (stopReason === "aborted") return `it was aborted (${errorMessage || "no reason given"})`;
  if (rawStopReason === "pause_turn") return "the model stopped on pause_turn";
  const isRefusal = /^(refusal|sensitive|content_filter|safety)$/i.test(rawStopReason ?? "");
  return isRefusal ? errorMessage || rawStopReason : undefined;
}

function failure(cause: string): TurnOutcome {
  return failureOf("pi", cause, KNOWN_FAILURES.find(({ pattern }) => pattern.test(cause)));
}

/** The error does not say which models are limited, so we assume only the one that was used. */
export function piModelKey({ model = "", options }: Pick<Turn, "model" | "options">): string {
  return `${options.provider ?? ""}/${model}`;
}
