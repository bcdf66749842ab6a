import { get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";
import type { Definition, StateWorkflow } from "../api/types.ts";

export type Entry =
  & { id: string; name: string; description: string }
  & ({ form: "state"; workflow: StateWorkflow } | { form: "step"; definition: Definition });

/** State workflows belong to the default project alone. */
export function hasStateWorkflows(): boolean {
  return project.value === "default";
}

/** The workflows of both forms, by name. */
export function useCatalog(): Resource<{ entries: Entry[] }> {
  const catalog = useResource(async () => {
    const [workflows, definitions] = await Promise.all([
      hasStateWorkflows() ? get<StateWorkflow[]>("/workflows") : [],
      get<Definition[]>("/v1/api/definitions", { project: project.value }),
    ]);
    const latest = definitions.filter(({ id }, index) => id !== definitions[index - 1]?.id);
    const entries = [...workflows.map(stateEntry), ...latest.map(stepEntry)];
    return { entries: entries.sort((a, b) => a.name.localeCompare(b.name)) };
  }, []);
  useLive("workflows", catalog.refresh);
  return catalog;
}

function stateEntry(workflow: StateWorkflow): Entry {
  const { id, name, description } = workflow;
  return { form: "state", id, name: name || id, description, workflow };
}

function stepEntry(definition: Definition): Entry {
  const { id, body } = definition;
  const description = body.steps.map((step) => step.id).join(" → ");
  return { form: "step", id, name: id, description, definition };
}
