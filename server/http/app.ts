import { type Context, Hono } from "hono";
import { RaylineError } from "../../core/base/errors.ts";
import { DEFAULT_PROJECT } from "../../core/base/projects.ts";
import { parseOrRefuse } from "../../core/base/validation.ts";
import { projectOfRun } from "../../core/views/runs.ts";
import { checkStateRun } from "../../core/views/state_run.ts";
import { ROUTES } from "../api/all.ts";
import { audited } from "../audit.ts";
import { checkPerson, checkSource, corsHeaders } from "./access/guard.ts";
import { type Peer, TOKEN_HEADER } from "./access/owner.ts";
import { readJson } from "./body.ts";
import { OpenCall } from "./open_call.ts";
import { readQuery } from "./query.ts";
import { refusalOf } from "./refusal.ts";
import { apiOf, type Call, type Daemon, type Route } from "./route.ts";

type Env = { Bindings: Peer };

export function createApp(daemon: Daemon): Hono<Env> {
  const app = new Hono<Env>();
  app.use(async (c, next) => {
    const origin = checkSource(daemon.access, c.req.raw);
    if (origin === undefined) return await next();
    if (c.req.method === "OPTIONS") return c.body(null, 204, corsHeaders(origin));
    await next();
    for (const [name, value] of Object.entries(corsHeaders(origin))) c.header(name, value);
  });
  for (const route of ROUTES) app.on(route.method, route.path, (c) => answer(daemon, route, c));
  app.notFound((c) => {
    const message = `There is no route ${c.req.method} ${c.req.path}`;
    return refuse(c, new RaylineError({ code: "not_found", message, hint: "See /openapi.json" }));
  });
  app.onError((error, c) => {
    if (!(error instanceof RaylineError)) daemon.core.report(error);
    return refuse(c, error);
  });
  return app;
}

async function answer(daemon: Daemon, route: Route, c: Context<Env>): Promise<Response> {
  using call = new OpenCall(daemon, c.req.raw, c.req.param());
  return await audited(route, call, async () => {
    const { owner } = daemon.access;
    const needsToken = owner && route.scope !== "public" && !owner.hasToken(call.request.headers);
    if (needsToken) await owner.admit(c.env, call.request);
    admit(route, call, apiOf(c.req.path));
    if (call.caller.identity.isPerson) await checkPerson(daemon.access, c.env, call.request);
    call.query = readQuery(route, c.req.queries());
    if (route.body) {
      call.body = parseOrRefuse(route.body, await readJson(call.request, daemon.timeouts), {
        code: route.bodyErrorCode,
      });
    }
    await checkRun(route, call);
    const reply = await route.handle(call);
    const response = reply instanceof Response
      ? reply
      : Response.json(reply, { status: route.status });
    if (needsToken) response.headers.set(TOKEN_HEADER, owner.token);
    return response;
  });
}

function admit({ scope, needsRuns }: Route, call: Call, api: "v1" | "raymond"): void {
  if (scope === "public") return;
  // In two steps, so that the audit log can name a caller who lacks the scope.
  call.caller = call.daemon.access.keyring.identify(call.request.headers);
  call.caller = call.caller.within(scope);
  // Raymond's routes know no projects: all that they touch is in one.
  if (api === "raymond") call.caller.project(DEFAULT_PROJECT);
  if (needsRuns && !call.core.pool.hasRuns) {
    throw new RaylineError({
      code: "unavailable",
      message: "This daemon runs nothing: it was started with --runs-data off",
    });
  }
}

/** A run that the path names must exist, and be one that the caller may reach by this API. */
async function checkRun({ path }: Route, { core, caller, params }: Call): Promise<void> {
  const { run, id = "" }: Record<string, string | undefined> = params;
  if (run !== undefined) caller.project(await projectOfRun(core, run));
  else if (path.startsWith("/runs/:id")) await checkStateRun(core, id);
}

function refuse(c: Context, error: unknown): Response {
  const { status, body } = refusalOf(error, apiOf(c.req.path));
  return Response.json(body, {
    status,
    headers: status === 401 ? { "www-authenticate": "Bearer" } : {},
  });
}
