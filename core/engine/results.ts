import { MiB } from "../base/limits.ts";
import type { ResultRow } from "../store/results.ts";
import type { Store } from "../store/store.ts";

const PAGE_ROWS = 2000;
const PAGE_BYTES = MiB;

/** A run's results past `revision`: at least one if there is any, and few enough to read at once. */
export function resultsPage(
  store: Store,
  runId: string,
  revision: number,
): (ResultRow & { revision: number })[] {
  const sizes = store.results.sizesAfter.all({ runId, revision, limit: PAGE_ROWS });
  if (sizes.length === 0) return [];
  let bytes = 0;
  const fitting = sizes.filter((row) => (bytes += row.bytes) <= PAGE_BYTES).length;
  return store.results.page.all({ runId, revision, limit: Math.max(fitting, 1) });
}
