import { type Route, route } from "../http/route.ts";
import { daemonRoutes } from "./daemon.ts";
import { askRoutes } from "./raymond/asks.ts";
import { runRoutes } from "./raymond/runs.ts";
import { workflowRoutes } from "./raymond/workflows.ts";
import { retryRoutes } from "./retry.ts";
import { uiRoutes } from "./ui.ts";
import { attemptRoutes } from "./v1/attempts.ts";
import { bulkRoutes } from "./v1/bulk.ts";
import { diffRoutes } from "./v1/diffs.ts";
import { journalRoutes } from "./v1/journal.ts";
import { limitRoutes } from "./v1/limits.ts";
import { linkedAskRoutes } from "./v1/linked_ask.ts";
import { maintenanceRoutes } from "./v1/maintenance.ts";
import { v1RunRoutes } from "./v1/runs.ts";
import { spendRoutes } from "./v1/spend.ts";
import { stepRoutes } from "./v1/steps.ts";
import { traceRoutes } from "./v1/traces.ts";
import { waitRoutes } from "./v1/waits.ts";
import { webhookRoutes } from "./v1/webhooks.ts";
import { workerRoutes } from "./v1/worker.ts";
import { v1WorkflowRoutes } from "./v1/workflows.ts";

const RUN_ROUTES = [
  ...runRoutes,
  ...askRoutes,
  ...v1WorkflowRoutes,
  ...v1RunRoutes,
  ...journalRoutes,
  ...attemptRoutes,
  ...diffRoutes,
  ...waitRoutes,
  ...linkedAskRoutes,
  ...stepRoutes,
  ...workerRoutes,
  ...retryRoutes,
  ...bulkRoutes,
  ...spendRoutes,
  ...limitRoutes,
  ...webhookRoutes,
];

export const ROUTES: Route[] = [
  ...RUN_ROUTES.map((route) => ({ ...route, needsRuns: true })),
  ...workflowRoutes,
  ...daemonRoutes,
  ...traceRoutes,
  ...maintenanceRoutes,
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
