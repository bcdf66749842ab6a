import type { TurnOutcome } from "./backend.ts";

export interface KnownFailure {
  /** Looked for in what the CLI says went wrong. */
  pattern: RegExp;
  fix: string;
  /** Whether a retry may succeed without the fix. */
  isTransient?: boolean;
}

/** An unknown failure is assumed to be transient. */
export function failureOf(cli: string, cause: string, known?: KnownFailure): TurnOutcome {
  const message = `${cli} failed: ${cause.replace(/\.$/, "")}`;
  if (!known) return { kind: "failed", message, permanent: false };
  return { kind: "failed", message: `${message}. ${known.fix}`, permanent: !known.isTransient };
}

const MAX_REASON_CHARS = 1000;

/** The CLI stopped before the model had ended its answer, and would do the same again. */
export function unfinishedTurn(cli: string, reason: string): TurnOutcome {
  const why = reason.slice(0, MAX_REASON_CHARS).toWellFormed().trim().replace(/\s+/g, " ");
  const message = `${cli} did not finish the turn: ${why.replace(/\.$/, "")}. ` +
    "Mend the cause, then resume or retry";
  return { kind: "failed", message, permanent: true };
}
