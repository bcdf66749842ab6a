// Pages and searches of a run's attempts.

import { yieldToEventLoop } from "../base/event_loop.ts";
import { type Agent, stepKeyOf } from "../forms/state/agent.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { BriefAttempt, ListedAttempt, Range } from "../store/timeline.ts";
import { matchesSearch, stepName } from "./step_names.ts";

export const ROWS_PER_SLICE = 1000;

/** Each of the first three names its attempts outright. The others narrow a search together. */
export interface AttemptFilter {
  ids?: number[];
  stepKey?: string;
  /** The attempts at the state where this agent is now. */
  agentId?: string;
  isErrorsOnly?: boolean;
  prefix?: string;
  search?: string;
}

export interface AttemptList {
  total: number;
  first(range: Range): ListedAttempt[];
  /** Newest first. */
  last(range: Range): ListedAttempt[];
}

/** Shows `visit` every attempt in order, and lets other work go on between slices. */
export async function visitAttempts(
  store: Store,
  runId: string,
  visit: (attempt: BriefAttempt) => void,
): Promise<void> {
  for (let after = 0;; await yieldToEventLoop()) {
    const slice = store.console.briefAttempts.all({ runId, after, limit: ROWS_PER_SLICE });
    slice.forEach(visit);
    if (slice.length < ROWS_PER_SLICE) return;
    after = slice.at(-1)!.id;
  }
}

export async function listAttempts(
  store: Store,
  run: Run,
  filter: AttemptFilter,
): Promise<AttemptList> {
  const { attemptById, attemptCount, firstAttempts, lastAttempts } = store.console;
  const runId = run.id;
  const ids = await matchingIds(store, run, filter);
  if (!ids) {
    return {
      total: attemptCount.one({ runId }).count,
      first: (range) => firstAttempts.all({ runId, ...range }),
      last: (range) => lastAttempts.all({ runId, ...range }),
    };
  }
  const read = (ordered: number[], { after, before, limit }: Range) =>
    ordered.filter((id) => id > after && id < before).slice(0, limit)
      .flatMap((id) => attemptById.get({ runId, id }) ?? []);
  return {
    total: ids.length,
    first: (range) => read(ids, range),
    last: (range) => read(ids.toReversed(), range),
  };
}

/** In rising order. Unset if the filter leaves nothing out. */
async function matchingIds(
  store: Store,
  { id: runId, form }: Run,
  { ids, stepKey, agentId, isErrorsOnly, prefix = "", search }: AttemptFilter,
): Promise<number[] | undefined> {
  const ofStep = (stepKey: string) =>
    store.console.attemptIdsOfStep.all({ runId, stepKey }).map(({ id }) => id);
  if (ids) return ids.toSorted((a, b) => a - b);
  if (stepKey !== undefined) return ofStep(stepKey);
  if (agentId !== undefined) {
    const agent = store.agents.byId.get({ runId, agentId })?.body as Agent | undefined;
    return agent ? ofStep(stepKeyOf(agent)) : [];
  }
  if (!isErrorsOnly && !prefix && !search) return undefined;
  const found: number[] = [];
  await visitAttempts(store, runId, ({ id, stepKey, calledWorkflow, isError }) => {
    if ((isErrorsOnly && !isError) || !stepKey.startsWith(prefix)) return;
    if (!search || matchesSearch(search, stepKey, stepName(form, stepKey), calledWorkflow)) {
      found.push(id);
    }
  });
  return found;
}
