import type { Route } from "../../route.ts";

export const traceRoutes: Route[] = [];
