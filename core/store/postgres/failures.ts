// PostgreSQL's errors, as what ray does about them and tells the user.

import { explain } from "../../base/errors.ts";
import type { Failure } from "./messages.ts";

/** Carries a failure that is already worded. */
export class Failed extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

type Rule = [sqlState: RegExp, kind: Failure["kind"], code: Failure["code"], hint: string];

const IS_IT_UP = "Check that PostgreSQL is up, and that this machine can reach it";
export const RIGHTS_HINT = "Connect as the database's owner, or as the owner of its schema rayline";

/** By SQLSTATE, as in the appendix "PostgreSQL Error Codes" of its manual. */
const RULES: Rule[] = [
  [/^28/, "lost", "bad_config", "Check the user and the password in the URL, and its sslmode"],
  [/^3D000/, "lost", "bad_config", "Create the database, or correct its name in the URL"],
  [/^42501/, "problem", "bad_config", RIGHTS_HINT],
  [/^25006/, "problem", "unavailable", "Connect to the primary server, and not to a replica"],
  [/^53/, "problem", "unavailable", "Check the server's disk, memory and max_connections"],
  [/^(40|55P03|57014)/, "problem", "store_busy", "Look for a session that holds its tables locked"],
  [/^(58|XX)/, "problem", "unavailable", "Look at the server's log"],
  [/^(08|57|25P03)/, "lost", "unavailable", IS_IT_UP],
  [/^RAY01/, "problem", "unavailable", "Only the daemon that leads may write"],
  [/^54000/, "statement", "bad_request", "Use a shorter name or id"],
];

/** `name` is the database's. A server's message has no password, and its `detail` is left out. */
export function failureOf(error: unknown, name: string): Failure {
  if (error instanceof Failed) return error.failure;
  const message = `Cannot use the database ${name}: ${explain(error)}`;
  const [, kind = "statement", code, hint] = ruleFor(error) ?? [];
  return { kind, code, message, hint };
}

/** For an error that ended the connection, or kept it from being made. */
export function lossOf(error: unknown, name: string): Failed {
  // With several addresses for one host, there is an error for each.
  const cause = error instanceof AggregateError ? error.errors[0] : error;
  const { message, code = "unavailable", hint = IS_IT_UP } = failureOf(cause, name);
  return new Failed({ kind: "lost", code, message, hint });
}

export function refusal(problem: Omit<Failure, "kind">): Failed {
  return new Failed({ kind: "lost", ...problem });
}

function ruleFor(error: unknown): Rule | undefined {
  if (!(error instanceof Error && "severity" in error && "code" in error)) return undefined;
  return RULES.find(([sqlState]) => sqlState.test(String(error.code)));
}
