import type { Call, Route } from "./route.ts";

/** Wraps every request. `call` gains its caller, query and body as `answer` establishes them. */
export function audited(
  _route: Route,
  _call: Pick<Call, "daemon" | "request" | "params"> & Partial<Call>,
  answer: () => Promise<Response>,
): Promise<Response> {
  return answer();
}
