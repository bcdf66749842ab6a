import type { Route } from "../route.ts";

export const uiRoutes: Route[] = [];
