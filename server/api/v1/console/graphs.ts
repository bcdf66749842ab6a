import * as z from "zod";
import { STATE_PROJECT } from "../../../../core/forms/state/launch.ts";
import { loadScope } from "../../../../core/forms/state/scopes/load.ts";
import {
  bodyOf,
  definitionNotFound,
  findVersion,
} from "../../../../core/forms/step/definitions.ts";
import { route, WholeNumber } from "../../../http/route.ts";
import { InProject } from "../../../wire/fields.ts";
import { runOf } from "../runs.ts";

const graphs = () => import("../../../../core/views/graphs.ts");

export const graphRoutes = [
  route({
    method: "GET",
    path: "/v1/api/workflows/:id/graph",
    summary: "Read a workflow of either form as nodes and edges",
    scope: "read",
    query: z.object({ ...InProject, version: WholeNumber.optional() }),
    reply: (replies) => replies.Drawing,
    async handle(
      { daemon: { runtime: { engine: { store }, pool }, registry }, caller, params: { id }, query },
    ) {
      const project = caller.project(query.project);
      const key = findVersion(store, project, id, query.version);
      if (key) return (await graphs()).drawBody(bodyOf(store, key));
      if (project !== STATE_PROJECT || !registry.has(id)) {
        throw definitionNotFound(project, id, query.version);
      }
      return (await graphs()).drawScope(await loadScope(registry.get(id).location, pool));
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/graph",
    summary: "Read a run's workflow as nodes and edges, with the path that it took",
    scope: "read",
    reply: (replies) => replies.Drawing,
    handle: async (call) => (await graphs()).drawRun(call.daemon.runtime.engine.store, runOf(call)),
  }),
];
