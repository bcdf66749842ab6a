import { addDefinition, registerWorker } from "../../../core/commands/workflows.ts";
import { drawRun } from "../../../core/views/runs.ts";
import {
  drawWorkflow,
  listAllWorkflows,
  listDefinitions,
  listSchedules,
  readDefinition,
} from "../../../core/views/workflows.ts";
import {
  DefinitionDocument,
  DefinitionQuery,
  RegistrationBody,
  VersionQuery,
} from "../../../protocol/requests/definitions.ts";
import { ProjectQuery } from "../../../protocol/requests/fields.ts";
import { route } from "../../http/route.ts";
import { streamArray } from "../../http/streams.ts";

export const v1WorkflowRoutes = [
  route({
    method: "POST",
    path: "/v1/api/definitions",
    summary: "Store a step workflow's definition",
    scope: "write",
    query: ProjectQuery,
    body: DefinitionDocument,
    bodyErrorCode: "bad_request",
    reply: (replies) => replies.Stored,
    handle: ({ core, caller, query, body }) =>
      addDefinition(core, caller.project(query.project), body),
  }),
  route({
    method: "POST",
    path: "/v1/api/workers/register",
    summary: "Store a worker's definitions, and learn how long leases last",
    scope: "worker",
    body: RegistrationBody,
    bodyErrorCode: "bad_request",
    reply: (replies) => replies.Registered,
    handle: ({ core, caller, body }) => registerWorker(core, caller.project(body.project), body),
  }),
  route({
    method: "GET",
    path: "/v1/api/definitions",
    summary: "List definitions by id, highest version first",
    scope: "read",
    query: DefinitionQuery,
    reply: (replies) => replies.Definition.array(),
    handle: ({ core, caller, query }) =>
      streamArray(listDefinitions(core, caller.project(query.project), query.id)),
  }),
  route({
    method: "GET",
    path: "/v1/api/definitions/:id",
    summary: "Read a definition, by default its highest version",
    scope: "read",
    query: VersionQuery,
    reply: (replies) => replies.Definition,
    handle: ({ core, caller, params, query }) =>
      readDefinition(core, caller.project(query.project), params.id, query.version),
  }),
  route({
    method: "GET",
    path: "/v1/api/workflows",
    summary: "List the workflows of every form, and what is wrong with the broken ones",
    scope: "read",
    query: ProjectQuery,
    reply: (replies) => replies.WorkflowList,
    handle: ({ core, caller, query }) => listAllWorkflows(core, caller.project(query.project)),
  }),
  route({
    method: "GET",
    path: "/v1/api/workflows/:id/graph",
    summary: "Read a workflow of any form as nodes and edges",
    scope: "read",
    query: VersionQuery,
    reply: (replies) => replies.Drawing,
    handle: async ({ core, caller, params, query }) =>
      drawWorkflow(core, caller.project(query.project), params.id, query.version),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/graph",
    summary: "Read a run's workflow as nodes and edges, with the path that it took",
    scope: "read",
    reply: (replies) => replies.Drawing,
    handle: ({ core, params }) => drawRun(core, params.run),
  }),
  route({
    method: "GET",
    path: "/v1/api/schedules",
    summary: "List the schedules, each with its next due time and what came of the last",
    scope: "read",
    query: ProjectQuery,
    reply: (replies) => replies.Schedule.array(),
    handle: ({ core, caller, query }) => listSchedules(core, caller.project(query.project)),
  }),
];
