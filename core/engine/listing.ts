import {
  byListOrder,
  type ListMark,
  type Run,
  RUN_STATUSES,
  type RunStatus,
} from "../store/runs.ts";
import type { Store } from "../store/store.ts";

export interface RunFilter {
  project: string;
  status?: RunStatus;
  definitionId?: string;
  after?: ListMark;
  limit: number;
}

/** Most recently updated first. Each status has its own stretch of the index, and they are merged. */
export function listRuns(store: Store, filter: RunFilter): Run[] {
  const { project, definitionId, limit, after = { updatedMs: Number.MAX_SAFE_INTEGER, id: "" } } =
    filter;
  return (filter.status ? [filter.status] : RUN_STATUSES)
    .flatMap((status) => {
      const page = { ...after, project, status, limit };
      return definitionId === undefined
        ? store.runs.page.all(page)
        : store.runs.pageOfDefinition.all({ ...page, definitionId });
    })
    .sort(byListOrder)
    .slice(0, limit);
}
