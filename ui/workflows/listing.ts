import type { Schedule, WorkflowProblem } from "../../protocol/replies/definitions.ts";
import type { Entry } from "./catalog.ts";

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
