import { statIfThere } from "../../core/base/files.ts";
import type { Pool } from "../../core/base/pool.ts";
import type { RunStatus } from "../../core/store/runs.ts";
import { openStore, type Store } from "../../core/store/store.ts";
import { stdout } from "../terminal/output.ts";

const NOT_COMPLETED: RunStatus[] = ["running", "failed", "timed_out", "cancelled"];

/** Looks into a pool without making or changing anything. */
export function inspect<T>(pool: Pool, look: (store: Store) => T): T | undefined {
  if (!statIfThere(pool.storeFile)) return undefined;
  using store = openStore(pool.storeFile, { readOnly: true, homeDir: pool.homeDir });
  return look(store);
}

export function listUnfinished(pool: Pool): number {
  return list(pool, "No workflows found.");
}

/** A run that has not completed always has an agent left, so every one can be resumed. */
export function listRecoverable(pool: Pool): number {
  return list(pool, "No recoverable workflows found.");
}

function list(pool: Pool, none: string): number {
  const runs = inspect(
    pool,
    (store) => store.runs.stateRunIds.all({ statuses: NOT_COMPLETED }),
  );
  stdout.line(runs?.map(({ id }) => id).join("\n") || none);
  return 0;
}
