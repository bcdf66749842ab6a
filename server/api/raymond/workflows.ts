import * as z from "zod";
import type { Workflow, WorkflowProblem } from "../../../core/forms/state/registry.ts";
import type { Daemon } from "../../daemon.ts";
import { route } from "../../http/route.ts";

export const workflowRoutes = [
  route({
    method: "GET",
    path: "/workflows",
    summary: "List the state workflows that were found",
    scope: "read",
    reply: (replies) => replies.Workflow.array(),
    handle: ({ daemon }) => daemon.registry.workflows.map(toWire),
  }),
  route({
    method: "POST",
    path: "/workflows/rescan",
    summary: "Look through the roots again",
    scope: "admin",
    reply: (replies) => replies.Workflow.array(),
    async handle({ daemon }) {
      await scan(daemon);
      daemon.runtime.engine.topics.publish("workflows");
      return daemon.registry.workflows.map(toWire);
    },
  }),
  route({
    method: "GET",
    path: "/workflows/problems",
    summary: "List what is wrong with the workflows that were found",
    scope: "read",
    query: z.object({
      include: z.literal("skipped").describe("Adds the folders that are no workflows").optional(),
    }),
    reply: (replies) => replies.WorkflowProblem.array(),
    handle: ({ daemon: { registry }, query }) => [
      ...registry.problems.map((problem) => problemToWire(problem, "broken")),
      ...query.include ? registry.skipped.map((folder) => problemToWire(folder, "skipped")) : [],
    ],
  }),
  route({
    method: "GET",
    path: "/workflows/:id",
    summary: "Read a state workflow",
    scope: "read",
    reply: (replies) => replies.Workflow,
    handle: ({ daemon, params }) => toWire(daemon.registry.get(params.id)),
  }),
];

export async function scan({ registry, log }: Pick<Daemon, "registry" | "log">): Promise<void> {
  await registry.scan();
  for (const { id, message } of registry.problems) {
    log({ level: "warn", event: "workflow_broken", message, fields: { workflow_id: id } });
  }
}

function toWire({ id, manifest }: Workflow) {
  return {
    id,
    name: manifest.name,
    description: manifest.description,
    input: manifest.input,
    default_budget: manifest.defaultBudgetUsd,
    requires_human_input: manifest.requiresHumanInput === true,
    backend: manifest.backend?.name,
  };
}

function problemToWire(problem: WorkflowProblem, kind: "broken" | "skipped") {
  const { id, location: path, file, line, cause, message: error } = problem;
  return { id, kind, path, file, line, cause, error };
}
