import type { Route } from "../../../http/route.ts";
import { auditRoute } from "./audit.ts";
import { deletionRoutes } from "./deletion.ts";

export const recordRoutes: Route[] = [auditRoute, ...deletionRoutes];
