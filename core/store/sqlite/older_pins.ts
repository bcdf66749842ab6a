import { DatabaseSync } from "node:sqlite";
import { SHORT_ID_CHARS } from "../../base/short_id.ts";

/**
 * Where a run's workflows are, in a store of any earlier format. The launcher must grant their
 * folders before it starts the ray that may upgrade the store. `runId` may be a short id.
 */
export function pinnedInOlderStore(path: string, runId: string): string[] {
  using db = new DatabaseSync(path, { readOnly: true });
  return db.prepare(
    `SELECT location FROM pins WHERE ? IN (run_id, substr(run_id, -${SHORT_ID_CHARS}))`,
  )
    .all(runId).map(({ location }) => String(location));
}
