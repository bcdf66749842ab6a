// A page of the runs that hold some words, or whose id has some ending.
//
// An index would cost every start a write, so a search reads down the list, a stretch at a time.

import { pacer } from "../base/event_loop.ts";
import { listRuns, type RunFilter } from "../engine/listing.ts";
import { byListOrder, type ListMark, type Run, RUN_STATUSES } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

/** Of each status. Ids alone are read from the list's own index, and so far faster. */
const STRETCH_RUNS = { byText: 100, byId: 4000 };

export interface RunSearch extends RunFilter {
  text?: string;
  shortId?: string;
  /** Stops the search when its caller hangs up. */
  signal?: AbortSignal;
}

export async function findRuns(store: Store, search: RunSearch): Promise<Run[]> {
  const { project, definitionId, shortId, limit } = search;
  // Runs are searched as the JSON that is stored, so a word gets the same escapes.
  const words = (search.text?.match(/\S+/g) ?? [])
    .map((word) => JSON.stringify(word).slice(1, -1).toLowerCase());
  const takesText = words.length > 0;
  if (!takesText && shortId === undefined) return listRuns(store, search);

  const pace = pacer(search.signal);
  const { stretchEnd, stretch } = definitionId === undefined
    ? store.runs.search
    : store.runs.searchOfDefinition;
  const lists = (search.status ? [search.status] : RUN_STATUSES)
    .map((status) => ({ project, definitionId, status }));
  const count = takesText ? STRETCH_RUNS.byText : STRETCH_RUNS.byId;
  const found: Run[] = [];
  let from: ListMark | undefined = search.after ?? { updatedMs: Number.MAX_SAFE_INTEGER, id: "" };
  for (; from && found.length < limit; await pace()) {
    const start: ListMark = from;
    const [end] = lists.flatMap((list) => stretchEnd.all({ ...list, ...start, count }))
      .sort(byListOrder);
    const range = { ...start, endMs: end?.updatedMs ?? 0, endId: end?.id ?? "" };
    const matches = lists.flatMap((list) => stretch.all({ ...list, ...range, shortId, takesText }))
      .filter(({ text }) => holdsAll(text.toLowerCase(), words))
      .sort(byListOrder).slice(0, limit - found.length);
    found.push(...matches.flatMap(({ id }) => store.runs.byId.get({ id }) ?? []));
    from = end;
  }
  return found;
}

function holdsAll(text: string, words: string[]): boolean {
  return words.every((word) => text.includes(word));
}
