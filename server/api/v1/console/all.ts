import type { Route } from "../../../http/route.ts";
import { attemptRoutes } from "./attempts.ts";
import { changeRoutes } from "./changes.ts";
import { graphRoutes } from "./graphs.ts";
import { inboxRoutes } from "./inbox.ts";
import { overviewRoutes } from "./overview.ts";
import { sessionRoutes } from "./session.ts";

export const consoleRoutes: Route[] = [
  ...sessionRoutes,
  ...[...inboxRoutes, ...overviewRoutes, ...attemptRoutes, ...graphRoutes, ...changeRoutes]
    .map((route) => ({ ...route, needsRuns: true })),
];
