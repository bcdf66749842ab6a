import * as z from "zod";
import { route, WholeNumber } from "../../../http/route.ts";
import { InProject } from "../../../wire/fields.ts";
import { runIdOf } from "../runs.ts";

const graphs = () => import("../../../../core/views/graphs.ts");

export const graphRoutes = [
  route({
    method: "GET",
    path: "/v1/api/workflows/:id/graph",
    summary: "Read a workflow of either form as nodes and edges",
    scope: "read",
    query: z.object({ ...InProject, version: WholeNumber.optional() }),
    reply: (replies) => replies.Drawing,
    handle: async ({ core, caller, params, query }) =>
      (await graphs()).drawWorkflow(core, caller.project(query.project), params.id, query.version),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/graph",
    summary: "Read a run's workflow as nodes and edges, with the path that it took",
    scope: "read",
    reply: (replies) => replies.Drawing,
    handle: async (call) => (await graphs()).drawRun(call.core, await runIdOf(call)),
  }),
];
