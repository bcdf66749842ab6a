import { type Route, route } from "../http/route.ts";
import { healthRoutes } from "./health.ts";
import { metricRoutes } from "./metrics.ts";
import { askRoutes } from "./raymond/asks.ts";
import { operationRoutes } from "./raymond/operations.ts";
import { outputRoutes } from "./raymond/output.ts";
import { runRoutes } from "./raymond/runs.ts";
import { workflowRoutes } from "./raymond/workflows.ts";
import { retryRoutes } from "./retry.ts";
import { uiRoutes } from "./ui.ts";
import { claimRoutes } from "./v1/claims.ts";
import { consoleRoutes } from "./v1/console/all.ts";
import { definitionRoutes } from "./v1/definitions.ts";
import { eventRoutes } from "./v1/events.ts";
import { journalRoutes } from "./v1/journal.ts";
import { leaseRoutes } from "./v1/leases.ts";
import { auditRoute } from "./v1/maintenance/audit.ts";
import { deletionRoutes } from "./v1/maintenance/deletion.ts";
import { v1RunRoutes } from "./v1/runs.ts";
import { scheduleRoutes } from "./v1/schedules.ts";
import { startRoutes } from "./v1/starts.ts";
import { ingestRoutes } from "./v1/traces/ingest.ts";
import { traceRoutes } from "./v1/traces/reads.ts";
import { scoreRoutes } from "./v1/traces/scores.ts";

const RUN_ROUTES = [
  ...runRoutes,
  ...outputRoutes,
  ...askRoutes,
  ...definitionRoutes,
  ...startRoutes,
  ...v1RunRoutes,
  ...journalRoutes,
  ...eventRoutes,
  ...claimRoutes,
  ...leaseRoutes,
  ...retryRoutes,
  ...scheduleRoutes,
];

export const ROUTES: Route[] = [
  ...RUN_ROUTES.map((route) => ({ ...route, needsRuns: true })),
  ...workflowRoutes,
  ...operationRoutes,
  ...healthRoutes,
  ...metricRoutes,
  ...ingestRoutes,
  ...traceRoutes,
  ...scoreRoutes,
  auditRoute,
  ...deletionRoutes,
  ...consoleRoutes,
  ...uiRoutes,
  route({
    method: "GET",
    path: "/openapi.json",
    summary: "Describe both APIs",
    scope: "read",
    reply: "application/json",
    handle: async () => (await import("../http/openapi.ts")).openApiDocument(ROUTES),
  }),
];
