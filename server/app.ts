import { type Context, Hono } from "hono";
import { RaylineError } from "../core/errors.ts";
import { STATE_PROJECT } from "../core/states/launch.ts";
import { parseOrRefuse } from "../core/validation.ts";
import { checkSource, corsHeaders } from "./access/guard.ts";
import { NOBODY } from "./access/keys.ts";
import { readJson } from "./body.ts";
import type { Daemon } from "./daemon.ts";
import { refusalOf } from "./refusal.ts";
import type { Route } from "./route.ts";
import { ROUTES } from "./routes/all.ts";

export function createApp(daemon: Daemon): Hono {
  const app = new Hono();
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
    if (!(error instanceof RaylineError)) daemon.runtime.engine.report(error);
    return refuse(c, error);
  });
  return app;
}

async function answer(daemon: Daemon, route: Route, c: Context): Promise<Response> {
  const request = c.req.raw;
  const { scope } = route;
  const caller = scope === "public"
    ? NOBODY
    : daemon.access.keyring.identify(request.headers).within(scope);
  // Raymond's routes know no projects: all that they touch is in one.
  if (scope !== "public" && apiOf(c) === "raymond") caller.project(STATE_PROJECT);
  const given = route.query && Object.entries(c.req.query()).filter(([, value]) => value !== "");
  const query = given &&
    parseOrRefuse(route.query!, Object.fromEntries(given), { code: "bad_parameter" });
  const body = route.body &&
    parseOrRefuse(route.body, await readJson(request, daemon.patience), { code: route.bodyErrors });
  const reply = await route.handle({ daemon, caller, request, params: c.req.param(), query, body });
  return reply instanceof Response ? reply : Response.json(reply, { status: route.status });
}

function refuse(c: Context, error: unknown): Response {
  const { status, body } = refusalOf(error, apiOf(c));
  return Response.json(body, {
    status,
    headers: status === 401 ? { "www-authenticate": "Bearer" } : {},
  });
}

function apiOf(c: Context): "v1" | "raymond" {
  return /^\/(v1\/|healthz|readyz|metrics)/.test(c.req.path) ? "v1" : "raymond";
}
