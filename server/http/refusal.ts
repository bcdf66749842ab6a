import { type ErrorCode, explain, RaylineError } from "../../core/base/errors.ts";
import { isDiskFull } from "../../core/base/files.ts";
import type { JsonObject } from "../../core/base/json.ts";
import type { Core } from "../../core/core.ts";

const STATUSES: Record<ErrorCode, number> = {
  bad_request: 400,
  bad_parameter: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  version_taken: 409,
  payload_too_large: 413,
  bad_workflow: 422,
  bad_config: 500,
  not_granted: 500,
  unavailable: 503,
  timeout: 503,
  store_busy: 503,
  store_deleted: 503,
};

/** An error's status and body. `/v1` sends a code and a message, and Raymond's routes only text. */
export function refusalOf(
  error: unknown,
  api: "v1" | "raymond",
): { status: number; body: JsonObject } {
  const known = error instanceof RaylineError ? error : diskFullError(error);
  const status = known ? STATUSES[known.code] : 500;
  const message = explain(known ?? error);
  if (api === "raymond") return { status, body: { error: message, ...known?.details } };
  const code = status === 500
    ? "internal_error"
    : known?.code === "store_deleted"
    ? "unavailable"
    : known?.code;
  return { status, body: { error: code, message, ...known?.details } };
}

/** For one item of a `/v1` request, whose error never reaches the app's own handler. */
export function refusalOfItem(
  core: Pick<Core, "report">,
  error: unknown,
): ReturnType<typeof refusalOf> {
  if (!(error instanceof RaylineError)) core.report(error);
  return refusalOf(error, "v1");
}

function diskFullError(error: unknown): RaylineError | undefined {
  return isDiskFull(error)
    ? new RaylineError({
      code: "unavailable",
      message: "The disk is full",
      hint: "Free some space, and try again",
    })
    : undefined;
}
