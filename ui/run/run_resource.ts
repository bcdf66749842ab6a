import { useMemo } from "preact/hooks";
import { useRunChange } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";

const QUICK_READ_MS = 100;
const PAUSE_PER_SLOW_READ = 4;
const MAX_PAUSE_MS = 5000;

/**
 * Read again when the run changes. Some reads go through the whole run, so a slow one is followed
 * by a longer pause, and watching a large run takes only a small share of the daemon's time.
 */
export function useRunResource<Data>(
  runId: string,
  load: (shown?: Data) => Promise<Data>,
  inputs: unknown[] = [],
): Resource<Data> {
  const pace = useMemo(() => ({ nextReadMs: 0 }), [runId, ...inputs]);
  const resource = useResource<Data>(async (shown) => {
    const pauseMs = pace.nextReadMs - performance.now();
    if (pauseMs > 0) await new Promise((resolve) => setTimeout(resolve, pauseMs));
    const startedMs = performance.now();
    const data = await load(shown);
    const slowMs = performance.now() - startedMs - QUICK_READ_MS;
    pace.nextReadMs = performance.now() + Math.min(slowMs * PAUSE_PER_SLOW_READ, MAX_PAUSE_MS);
    return data;
  }, [pace]);
  useRunChange(runId, resource.refresh);
  return resource;
}
