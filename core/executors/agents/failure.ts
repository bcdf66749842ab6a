import type { TurnOutcome } from "../backend.ts";

export interface KnownFailure {
  /** Looked for in what the CLI says went wrong. */
  sign: RegExp;
  fix: string;
  permanent: boolean;
}

/** A failure that is not known may heal by itself. */
export function failureOf(cli: string, cause: string, known?: KnownFailure): TurnOutcome {
  const message = `${cli} failed: ${cause.replace(/\.$/, "")}`;
  if (!known) return { kind: "failed", message, permanent: false };
  return { kind: "failed", message: `${message}. ${known.fix}`, permanent: known.permanent };
}
