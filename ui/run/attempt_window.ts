// The latest of a run's attempts. A change costs the new ones and the live ones, whatever the run's size.

import { get, path } from "../api/client.ts";
import { useRunChange } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";
import type { Attempt, AttemptPage } from "../api/types.ts";

const PAGE_ROWS = 600;
/** A window that has grown by itself to this size lets its oldest rows go. */
const MAX_FOLLOWED_ROWS = 3000;

export const LATEST = Number.MAX_SAFE_INTEGER;

export interface AttemptWindow {
  attempts: Attempt[];
  total: number;
  maxRows: number;
}

interface AttemptFilter {
  failed?: string;
  q?: string;
}

export function readAttempts(runId: string, query: object): Promise<AttemptPage> {
  return get(path`/v1/api/runs/${runId}/attempts`, { limit: PAGE_ROWS, ...query });
}

export function useAttemptWindow(
  runId: string,
  filter: AttemptFilter,
): { window: Resource<AttemptWindow>; showEarlier(): void } {
  const read = (range: object) => readAttempts(runId, { ...filter, ...range });
  const window = useResource<AttemptWindow>(async (shown) => {
    // An earlier attempt may fail late, so a list of failures is read whole.
    const last = filter.failed ? undefined : shown?.attempts.at(-1);
    const newer = last && await read({ after: last.id });
    if (!shown || !newer || newer.has_more) {
      return { ...await read({ before: LATEST }), maxRows: MAX_FOLLOWED_ROWS };
    }
    const liveIds = shown.attempts.filter((one) => !one.ended_at).slice(0, PAGE_ROWS).map((
      { id },
    ) => id);
    const reread = liveIds[0]
      ? await read({ ids: liveIds.join(), after: liveIds[0] - 1 })
      : undefined;
    const byId = new Map(reread?.attempts.map((one) => [one.id, one]));
    const attempts = [...shown.attempts.map((one) => byId.get(one.id) ?? one), ...newer.attempts];
    return { ...shown, attempts: attempts.slice(-shown.maxRows), total: newer.total };
  }, [runId, filter.failed, filter.q]);
  useRunChange(runId, window.refresh);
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
