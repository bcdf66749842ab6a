import type { Definition as Stored, Workflow } from "../../protocol/replies/definitions.ts";
import { get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";

/** With the parts of its body that the page reads. */
export type Definition = Stored & {
  body: {
    steps: { id: string }[];
    limits?: { max_cost_usd?: number };
    input_schema?: { required?: string[]; properties?: Record<string, { type?: unknown }> };
  };
};

export type Entry =
  & { id: string; name: string; description: string }
  & ({ form: "state"; workflow: Workflow } | { form: "step"; definition: Definition });

/** State workflows belong to the default project alone. */
export function hasStateWorkflows(): boolean {
  return project.value === "default";
}

/** The workflows of both forms, by name. */
export function useCatalog(): Resource<{ entries: Entry[] }> {
  const catalog = useResource(async () => {
    const [workflows, definitions] = await Promise.all([
      hasStateWorkflows() ? get<Workflow[]>("/workflows") : [],
      get<Definition[]>("/v1/api/definitions", { project: project.value }),
    ]);
    const latest = definitions.filter(({ id }, index) => id !== definitions[index - 1]?.id);
    const entries = [...workflows.map(stateEntry), ...latest.map(stepEntry)];
    return { entries: entries.sort((a, b) => a.name.localeCompare(b.name)) };
  }, []);
  useLive("workflows", catalog.refresh);
  return catalog;
}

function stateEntry(workflow: Workflow): Entry {
  const { id, name, description } = workflow;
  return { form: "state", id, name: name || id, description, workflow };
}

function stepEntry(definition: Definition): Entry {
  const { id, body } = definition;
  const description = body.steps.map((step) => step.id).join(" → ");
  return { form: "step", id, name: id, description, definition };
}
