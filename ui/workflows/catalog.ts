import type {
  Definition as Stored,
  Schedule,
  Workflow,
  WorkflowProblem,
} from "../../protocol/replies/definitions.ts";
import { get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";

/** With the parts of its body that the page reads. */
export type Definition = Stored & {
  body: {
    /** A code workflow has none. */
    steps?: { id: string }[];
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

/** Every workflow, by name. The form `step` stands for all definitions, those of code too. */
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
  const description = body.steps?.map((step) => step.id).join(" → ") ?? "A function in its workers";
  return { form: "step", id, name: id, description, definition };
}

/** All that the daemon knows under one id. */
export interface Listing {
  id: string;
  name: string;
  /** Unset for what cannot be started. */
  entry?: Entry;
  problems: WorkflowProblem[];
  schedules: Schedule[];
}

/** One for each id, with the broken ones first. */
export function listingsOf(
  entries: Entry[],
  problems: WorkflowProblem[],
  schedules: Schedule[],
): Listing[] {
  const listings = new Map<string, Listing>();
  const listingOf = (id: string): Listing => {
    if (!listings.has(id)) listings.set(id, { id, name: id, problems: [], schedules: [] });
    return listings.get(id)!;
  };
  for (const entry of entries) {
    const listing = listingOf(entry.id);
    if (!listing.entry) Object.assign(listing, { name: entry.name, entry });
  }
  for (const problem of problems) listingOf(problem.id).problems.push(problem);
  for (const schedule of schedules) listingOf(schedule.workflow).schedules.push(schedule);
  return [...listings.values()].sort((a, b) =>
    Number(!problemLabelOf(a)) - Number(!problemLabelOf(b))
  );
}

/** What is wrong, in a word or two. */
export function problemLabelOf({ entry, problems, schedules }: Listing): string | undefined {
  if (problems.length > 0) return "Broken";
  if (!entry) return "Not found";
  const isFailing = schedules.some((schedule) => schedule.last_tick?.outcome === "failed");
  return isFailing ? "Schedule fails" : undefined;
}

/** Such as `REVIEW.md:3`, within the workflow's folder. */
export function positionOf({ id, path, file, line }: WorkflowProblem): string {
  return (file === path ? id : file.slice(path.length + 1)) + (line ? `:${line}` : "");
}
