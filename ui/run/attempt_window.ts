// The latest of a run's attempts. A change refetches only the new and the live ones.

import type {
  AttemptDetail,
  AttemptPage,
  GroupPage,
  ListedAttempt,
} from "../../protocol/replies/console.ts";
import { get, path } from "../api/client.ts";
import type { Resource } from "../api/resource.ts";
import { useRunResource } from "./run_resource.ts";

const PAGE_ROWS = 600;
/** When live updates grow the window to this size, its oldest rows are dropped. */
const MAX_FOLLOWED_ROWS = 3000;

export const LATEST = Number.MAX_SAFE_INTEGER;

export interface AttemptWindow {
  attempts: ListedAttempt[];
  total: number;
  maxRows: number;
}

export interface AttemptFilter {
  failed?: string;
  q?: string;
}

export function readAttempts(runId: string, query: object): Promise<AttemptPage> {
  return get(path`/v1/api/runs/${runId}/attempts`, { limit: PAGE_ROWS, ...query });
}

export function readAttempt(runId: string, id: number): Promise<AttemptDetail> {
  return get(path`/v1/api/runs/${runId}/attempts/${id}`);
}

/** The latest of a step's or an agent's attempts. */
export async function lastAttempt(
  runId: string,
  of: { step: string } | { agent: string },
): Promise<ListedAttempt | undefined> {
  return (await readAttempts(runId, { ...of, latest: true, limit: 1 })).attempts[0];
}

export function readGroups(
  runId: string,
  query: { q?: string; limit: number },
): Promise<GroupPage> {
  return get(path`/v1/api/runs/${runId}/groups`, query);
}

/** An interrupted step reports its cost and its output only after it has ended. */
export function mayChange(attempt: ListedAttempt): boolean {
  const wasCutOff = attempt.status === "timed_out" || attempt.error?.class === "cancelled";
  return !attempt.ended_at || (wasCutOff && Boolean(attempt.leased_at ?? attempt.started_at));
}

export function useAttemptWindow(
  runId: string,
  filter: AttemptFilter,
): { window: Resource<AttemptWindow>; showEarlier(): void } {
  const read = (range: object) => readAttempts(runId, { ...filter, ...range });
  const window = useRunResource<AttemptWindow>(runId, async (shown) => {
    // An earlier attempt may fail late, so a list of failures is read whole.
    const last = filter.failed ? undefined : shown?.attempts.at(-1);
    const newer = last && await read({ after: last.id });
    if (!shown || !newer || newer.has_more) {
      return { ...await read({ before: LATEST }), maxRows: MAX_FOLLOWED_ROWS };
    }
    const byId = await readAgain(runId, shown.attempts.filter(mayChange));
    const attempts = [...shown.attempts.map((one) => byId.get(one.id) ?? one), ...newer.attempts];
    return { ...shown, attempts: attempts.slice(-shown.maxRows), total: newer.total };
  }, [filter.failed, filter.q]);
  const showEarlier = () =>
    window.update(async (shown) => {
      if (!shown) return shown;
      const { attempts } = await read({ before: shown.attempts[0]?.id });
      return {
        ...shown,
        attempts: [...attempts, ...shown.attempts],
        maxRows: shown.maxRows + PAGE_ROWS,
      };
    });
  return { window, showEarlier };
}

async function readAgain(
  runId: string,
  attempts: ListedAttempt[],
): Promise<Map<number, ListedAttempt>> {
  const byId = new Map<number, ListedAttempt>();
  for (let first = 0; first < attempts.length; first += PAGE_ROWS) {
    const ids = attempts.slice(first, first + PAGE_ROWS).map(({ id }) => id).join();
    for (const one of (await readAttempts(runId, { ids })).attempts) byId.set(one.id, one);
  }
  return byId;
}
