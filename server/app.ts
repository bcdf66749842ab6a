import { Hono } from "hono";
import { type ErrorCode, explain, RaylineError } from "../core/errors.ts";
import { readBody } from "./body.ts";
import type { Daemon } from "./daemon.ts";
import { checkCaller } from "./guard.ts";
import { askRoutes } from "./routes/asks.ts";
import { operationRoutes } from "./routes/operations.ts";
import { outputRoutes } from "./routes/output.ts";
import { runRoutes } from "./routes/runs.ts";
import { workflowRoutes } from "./routes/workflows.ts";

const ROUTES = [...workflowRoutes, ...runRoutes, ...outputRoutes, ...askRoutes, ...operationRoutes];

const STATUSES: Record<ErrorCode, number> = {
  bad_request: 400,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  payload_too_large: 413,
  bad_workflow: 500,
  bad_config: 500,
  not_granted: 500,
  unavailable: 503,
  store_busy: 503,
  store_deleted: 503,
};

export function createApp(daemon: Daemon): Hono {
  const app = new Hono();
  app.use((c, next) => (checkCaller(c.req.raw), next()));
  for (const route of ROUTES) {
    app.on(route.method, route.path, async (c) => {
      const request = c.req.raw;
      const body = route.body && await readBody(request, route.body);
      const reply = await route.handle({ daemon, request, params: c.req.param(), body });
      return reply instanceof Response ? reply : Response.json(reply, { status: route.status });
    });
  }
  app.notFound((c) =>
    Response.json({ error: `No route ${c.req.method} ${c.req.path}` }, { status: 404 })
  );
  app.onError((error) => {
    if (!(error instanceof RaylineError)) daemon.runtime.engine.report(error);
    const status = error instanceof RaylineError ? STATUSES[error.code] : 500;
    return Response.json({ error: explain(error) }, { status });
  });
  return app;
}
