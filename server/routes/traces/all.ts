import type { Route } from "../../route.ts";
import { ingestRoutes } from "./ingest.ts";
import { readRoutes } from "./reads.ts";
import { scoreRoutes } from "./scores.ts";

export const traceRoutes: Route[] = [...ingestRoutes, ...readRoutes, ...scoreRoutes];
