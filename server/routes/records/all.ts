import type { Route } from "../../route.ts";
import { auditRoute } from "./audit.ts";
import { deletionRoutes } from "./deletion.ts";

export const recordRoutes: Route[] = [auditRoute, ...deletionRoutes];
