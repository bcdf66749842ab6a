import { failureOf, type KnownFailure } from "../agents/failure.ts";
import type { CliEnd } from "../agents/follow_cli.ts";
import type { TurnOutcome } from "../backend.ts";
import { type Reply, textsOf } from "./messages.ts";

const KNOWN_FAILURES: KnownFailure[] = [
  {
    sign: /^401\b|No API key|No models available/,
    fix: "Log in with /login inside `pi`, or set the provider's API key",
    permanent: true,
  },
  {
    sign: /^402\b|credit balance is too low|insufficient_quota/i,
    fix: "Add credit to the account, or use another provider",
    permanent: true,
  },
  {
    sign: /^404\b|Model ".*" not found|Unknown provider/,
    fix: "Correct the state's `model`, ray's --model or the manifest's provider. " +
      "`pi --list-models` shows the choices",
    permanent: true,
  },
  {
    sign: /No session found|Session found in different project/,
    fix: "Resume as the user who started the run, with the same ~/.pi, or start a new run",
    permanent: true,
  },
  {
    sign: /Failed to load extension/,
    fix: "Correct the extension, or its path in the manifest",
    permanent: true,
  },
  {
    sign: /pi: (command )?not found|Unknown option|does not provide an export named/,
    fix: "Install the current @earendil-works/pi-coding-agent, under Node 22.19 or later",
    permanent: true,
  },
  {
    sign: /prompt is too long|context.(length|window)/i,
    fix: "Shorten the prompt or its input, or start a new conversation with <reset>",
    permanent: false,
  },
];

/** pi exits 0 after most failures, so its last reply decides and its status only explains. */
export function decideOutcome(reply: Reply | undefined, { end, complaint }: CliEnd): TurnOutcome {
  // An answer is paid for, and stands however the process ended. A tool may end the turn too.
  const isAnswer = reply?.stopReason === "stop" || reply?.stopReason === "length" ||
    (reply?.stopReason === "toolUse" && end.kind === "exited" && end.code === 0);
  if (isAnswer) return { kind: "answered", text: textsOf(reply.content).join("") };
  if (end.kind === "stopped") return end;
  if (reply?.stopReason === "error") return failure(reply.errorMessage || "it gave no reason");
  if (end.kind === "timed_out") return end;
  if (end.kind === "not_started") {
    return { kind: "failed", message: `Cannot start pi. ${end.reason}`, permanent: true };
  }
  const exit = `it exited with status ${end.code} and no answer`;
  return failure(complaint ? `${exit}: ${complaint}` : exit);
}

function failure(cause: string): TurnOutcome {
  return failureOf("pi", cause, KNOWN_FAILURES.find(({ sign }) => sign.test(cause)));
}
