import { type Route, route } from "../http/route.ts";
import { daemonRoutes } from "./daemon.ts";
import { askRoutes } from "./raymond/asks.ts";
import { runRoutes } from "./raymond/runs.ts";
import { workflowRoutes } from "./raymond/workflows.ts";
import { retryRoutes } from "./retry.ts";
import { uiRoutes } from "./ui.ts";
import { attemptRoutes } from "./v1/attempts.ts";
import { claimRoutes } from "./v1/claims.ts";
import { journalRoutes } from "./v1/journal.ts";
import { leaseRoutes } from "./v1/leases.ts";
import { auditRoute } from "./v1/maintenance/audit.ts";
import { deletionRoutes } from "./v1/maintenance/deletion.ts";
import { v1RunRoutes } from "./v1/runs.ts";
import { startRoutes } from "./v1/starts.ts";
import { ingestRoutes } from "./v1/traces/ingest.ts";
import { traceRoutes } from "./v1/traces/reads.ts";
import { scoreRoutes } from "./v1/traces/scores.ts";
import { waitRoutes } from "./v1/waits.ts";
import { v1WorkflowRoutes } from "./v1/workflows.ts";

const RUN_ROUTES = [
  ...runRoutes,
  ...askRoutes,
  ...v1WorkflowRoutes,
  ...startRoutes,
  ...v1RunRoutes,
  ...journalRoutes,
  ...attemptRoutes,
  ...waitRoutes,
  ...claimRoutes,
  ...leaseRoutes,
  ...retryRoutes,
];

export const ROUTES: Route[] = [
  ...RUN_ROUTES.map((route) => ({ ...route, needsRuns: true })),
  ...workflowRoutes,
  ...daemonRoutes,
  ...ingestRoutes,
  ...traceRoutes,
  ...scoreRoutes,
  auditRoute,
  ...deletionRoutes,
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
