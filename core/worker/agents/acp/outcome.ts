// Why a turn of an ACP agent gave no answer.

import * as z from "zod";
import { failureReason } from "../../../base/text.ts";
import type { TurnOutcome } from "../backend.ts";
import { failureOf, type KnownFailure, unfinishedTurn } from "../failure.ts";
import type { CliEnd } from "../follow_cli.ts";
import { usageLimitIn } from "../usage_limit.ts";
import type { AcpAgent } from "./options.ts";

const AUTH_REQUIRED = -32000;

/** What the agent cannot do. Its message follows the agent's name, and ends with the fix. */
export class Refusal extends Error {}

const ErrorResponse = z.object({
  code: z.number(),
  message: z.string(),
  data: z.unknown().optional(),
});

/** What the agent gave as the cause, if `error` is its answer to a request. */
export function causeOf(error: unknown): string | undefined {
  const { message, data } = ErrorResponse.safeParse(error).data ?? {};
  if (message === undefined) return undefined;
  return failureReason(data ? `${message} ${JSON.stringify(data)}` : message, "");
}

export function isAuthRequired(error: unknown): boolean {
  return ErrorResponse.safeParse(error).data?.code === AUTH_REQUIRED;
}

/** Unset if the agent did not say, as when the connection closed. */
export function outcomeOfError(
  { title, login }: AcpAgent,
  error: unknown,
  modelKey: string,
  nowMs: number,
): TurnOutcome | undefined {
  if (error instanceof Refusal) {
    return { kind: "failed", message: `${title} ${error.message}`, permanent: true };
  }
  const cause = causeOf(error);
  if (cause === undefined) return undefined;
  const notLoggedIn = { pattern: /\b401\b|unauthorized|authenticat|api.key/i, fix: login };
  const failures: KnownFailure[] = [notLoggedIn, {
    pattern: /\b402\b|credit balance is too low|insufficient_quota/i,
    fix: "Add credit to the account, or use another provider",
  }, {
    pattern: /prompt is too long|context.?(length|window)/i,
    fix: "Shorten the prompt or its input, or start a new conversation with <reset>",
    isTransient: true,
  }];
  const known = isAuthRequired(error)
    ? notLoggedIn
    : failures.find(({ pattern }) => pattern.test(cause));
  return (!known && usageLimitIn(cause, modelKey, nowMs)) || failureOf(title, cause, known);
}

const STOP_REASONS = new Map([
  ["max_tokens", "the model reached its limit of output tokens"],
  ["max_turn_requests", "it reached its limit of requests in one turn"],
  ["refusal", "the model refused"],
]);

export function outcomeOfStop({ title }: AcpAgent, stopReason = "unknown"): TurnOutcome {
  return unfinishedTurn(title, STOP_REASONS.get(stopReason) ?? `it stopped as "${stopReason}"`);
}

/** The process ended, or was ended, with a request unanswered. */
export function outcomeOfExit(
  { title }: AcpAgent,
  { end, errorOutput }: CliEnd,
  isInitialized: boolean,
): TurnOutcome {
  if (end.kind === "not_started") {
    return { kind: "failed", message: `${title} did not start. ${end.reason}`, permanent: true };
  }
  const how = end.kind === "exited" ? `it exited with status ${end.code}` : "it was stopped";
  const said = errorOutput && `. Its output ended: ${errorOutput}`;
  if (isInitialized) return failureOf(title, `${how} in mid-request${said}`);
  const message =
    `${title} gave no answer to ACP's initialize: ${how}${said.replace(/\.$/, "")}. ` +
    "Check that its command starts an agent that speaks ACP on stdin and stdout";
  return { kind: "failed", message, permanent: true };
}
