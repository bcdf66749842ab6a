import { rescanWorkflows } from "../../../core/commands/workflows.ts";
import {
  listWorkflowProblems,
  listWorkflows,
  readWorkflow,
} from "../../../core/views/workflows.ts";
import { ProblemQuery } from "../../../protocol/requests/definitions.ts";
import { route } from "../../http/route.ts";

export const workflowRoutes = [
  route({
    method: "GET",
    path: "/workflows",
    summary: "List the state workflows that were found",
    scope: "read",
    reply: (replies) => replies.Workflow.array(),
    handle: ({ core }) => listWorkflows(core),
  }),
  route({
    method: "POST",
    path: "/workflows/rescan",
    summary: "Look through the roots again",
    scope: "admin",
    reply: (replies) => replies.Workflow.array(),
    async handle({ core }) {
      await rescanWorkflows(core);
      return listWorkflows(core);
    },
  }),
  route({
    method: "GET",
    path: "/workflows/problems",
    summary: "List what is wrong with the workflows that were found",
    scope: "read",
    query: ProblemQuery,
    reply: (replies) => replies.WorkflowProblem.array(),
    handle: ({ core, query }) => listWorkflowProblems(core, query.include === "skipped"),
  }),
  route({
    method: "GET",
    path: "/workflows/:id",
    summary: "Read a state workflow",
    scope: "read",
    reply: (replies) => replies.Workflow,
    handle: ({ core, params }) => readWorkflow(core, params.id),
  }),
];
