import type { JsonObject } from "./json.ts";

/** What went wrong, for programs. The server maps each code to one HTTP status. */
export type ErrorCode =
  | "bad_request"
  | "bad_parameter"
  | "bad_workflow"
  | "bad_config"
  | "not_granted"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "conflict"
  | "version_taken"
  | "timeout"
  | "payload_too_large"
  | "unavailable"
  | "store_busy"
  | "store_deleted";

/** A refusal that a person can act on. A failed step is an outcome in the journal instead. */
export class RaylineError extends Error {
  override readonly name = "RaylineError";
  readonly code: ErrorCode;
  /** The fix, as a sentence of its own. */
  readonly hint: string | undefined;
  /** More for a program to act on, such as the `field` that is wrong. */
  readonly details: JsonObject | undefined;

  constructor(problem: { code: ErrorCode; message: string; hint?: string; details?: JsonObject }) {
    super(problem.message);
    this.code = problem.code;
    this.hint = problem.hint;
    this.details = problem.details;
  }
}

/** The cause and, where one is known, the fix. */
export function explain(error: unknown): string {
  // A clean-up failed too, but the original error is the one to report.
  if (error instanceof SuppressedError) return explain(error.suppressed);
  if (error instanceof Deno.errors.NotCapable) return explain(notGranted(error));
  if (error instanceof RaylineError && error.hint) return `${error.message}. ${error.hint}`;
  return error instanceof Error ? error.message : String(error);
}

function notGranted(refusal: Error): RaylineError {
  const [, access, path] = /^Requires (read|write) access to "(.*)"/.exec(refusal.message) ?? [];
  if (!access) return new RaylineError({ code: "not_granted", message: refusal.message });
  return new RaylineError({
    code: "not_granted",
    message: `ray may not ${access} ${path}, which is outside the project`,
    hint: `Grant its folder with --allow-${access} DIR, or allow_${access} in .raymond/config.toml`,
  });
}
