import { RaylineError } from "../core/base/errors.ts";
import { DEFAULT_PROJECT } from "../core/base/projects.ts";
import type { Core } from "../core/core.ts";
import { hasAsk } from "../core/views/asks.ts";
import { readDelivery } from "../core/views/deliveries.ts";
import { findRun } from "../core/views/runs.ts";
import type { AuditAction } from "../protocol/fields.ts";
import type { BulkPage } from "../protocol/replies/bulk.ts";
import { NOBODY } from "./http/access/keys.ts";
import { refusalOf } from "./http/refusal.ts";
import type { Call, Route } from "./http/route.ts";

const RUN = String.raw`(/v1/api)?/runs/:\w+`;

/** By a route's method and path. The first that fits decides. */
const ACTIONS = Object.entries<AuditAction>({
  [`GET ${RUN}/(events|journal|output)`]: "list_run_events",
  [`GET ${RUN}/cause`]: "get_step_cause",
  [`GET ${RUN}(/.*)?`]: "get_run",
  "POST (/v1/api)?/runs(/batch)?": "start_run",
  "POST /v1/api/events": "publish_event",
  [`POST ${RUN}/cancel`]: "cancel_run",
  [`POST ${RUN}/retry`]: "retry_run",
  [`POST ${RUN}/fork`]: "fork_run",
  [`POST ${RUN}/move`]: "move_run",
  [`POST ${RUN}/(signal|asks/.*)`]: "answer_ask",
  [`POST ${RUN}/tell`]: "tell_agent",
  [`DELETE ${RUN}`]: "delete_run",
  "GET (/v1/api)?/runs|GET /v1/api/(asks|run-summaries|changes)": "list_runs",
  "POST /v1/api/bulk/cancel": "cancel_run",
  "POST /v1/api/bulk/retry": "retry_run",
  "POST /v1/api/bulk/delete": "delete_run",
  "GET /events": "list_run_events",
  "GET /v1/api/traces/:.*": "get_trace",
  "GET /v1/api/deliveries/:.*": "get_delivery",
  "POST /v1/api/deliveries/:.*": "retry_delivery",
  "DELETE /v1/api/subjects/.*": "erase_subject",
}).map(([pattern, action]) => ({ pattern: new RegExp(`^(${pattern})$`), action }));

/** For what belongs to a project that the request need not name. */
const FINDERS: Record<
  string,
  (core: Core, id: string) => Promise<{ project: string } | undefined>
> = {
  runs: findRun,
  deliveries: (core, id) => readDelivery(core, Number(id) || 0).catch(() => undefined),
};

const REFUSED = [401, 403];
const UNRECORDED = [400, 404, 413];

const actionsByRoute = new WeakMap<Route, AuditAction | undefined>();

export function actionOf({ method, path }: Pick<Route, "method" | "path">) {
  return ACTIONS.find(({ pattern }) => pattern.test(`${method} ${path}`))?.action;
}

/** Wraps every request. `call` gains its caller, query and body as `answer` establishes them. */
export function audited(route: Route, call: Call, answer: () => Promise<Response>) {
  if (!actionsByRoute.has(route)) actionsByRoute.set(route, actionOf(route));
  const action = actionsByRoute.get(route);
  return action ? answerAndRecord(action, route, call, answer) : answer();
}

async function answerAndRecord(
  action: AuditAction,
  { path }: Route,
  call: Call,
  answer: () => Promise<Response>,
): Promise<Response> {
  const params: Record<string, string | undefined> = call.params;
  const [, kind, param = ""] = /\/(runs|traces|deliveries)\/:(\w+)/.exec(path) ?? [];
  const resource = params[param];
  // Look the run up first, since the request may delete it.
  const found = await FINDERS[kind ?? ""]?.(call.core, resource!);

  async function record(status: number, entry = { action, resource }): Promise<void> {
    const isRefused = REFUSED.includes(status);
    // The audit log takes the starts that succeed from the journal.
    if (UNRECORDED.includes(status) || (action === "start_run" && !isRefused)) return;
    // These commands write their own row.
    if (status < 300 && (action === "publish_event" || path.endsWith("/signal"))) return;
    const isSignal = path.endsWith("/signal") && !await isAnswer(call, resource!);
    const takesProject = !FINDERS[kind ?? ""] && path.startsWith("/v1/");
    const { caller, core: { tracing: { audit } } } = call;
    const row = {
      principal: caller.principal,
      byName: caller === NOBODY ? undefined : caller.identity.name,
      ...entry,
      action: isSignal ? "signal_run" : entry.action,
      project: takesProject ? projectMeant(call) : found?.project ?? DEFAULT_PROJECT,
      result: isRefused ? "refused" : "allowed",
    } as const;
    await audit.write(row);
  }

  const response = await answer().catch(async (error: unknown) => {
    await record(refusalOf(error, "v1").status);
    throw error;
  });
  if (!path.startsWith("/v1/api/bulk/")) return record(response.status).then(() => response);
  // Choosing runs is a listing, and each run that was then acted on has a row of its own.
  const { dry_run: isDryRun, done } = await response.clone().json() as BulkPage;
  await Promise.all([
    record(response.status, { action: "list_runs", resource }),
    ...isDryRun ? [] : done.map((run) => record(response.status, { action, resource: run.run_id })),
  ]);
  return response;
}

/** Whether a signal is for an ask. One that was refused before its body was read may have been. */
function isAnswer({ core, body }: Call, runId: string): Promise<boolean> {
  return hasAsk(core, runId, (body as { event?: string } | undefined)?.event);
}

function projectMeant({ request, caller, body }: Call): string {
  const named = body === undefined
    ? new URL(request.url).searchParams.get("project")
    : (body as { project?: string }).project;
  if (named?.trim()) return named;
  try {
    return caller.project(undefined);
  } catch (error) {
    if (error instanceof RaylineError) return DEFAULT_PROJECT;
    throw error;
  }
}
