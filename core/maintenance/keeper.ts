import type { DaemonPool } from "../base/pool.ts";
import type { Engine } from "../engine/engine.ts";
import type { Tracing } from "../traces/tracing.ts";
import type { Remover, Tally } from "./removal.ts";

/** What the daemon's deletions work with. */
export interface Keeper extends Remover {
  pool: DaemonPool;
  engine: Engine;
  tracing: Tracing;
  /** Shrinks both files and wipes them. Resolves with false if that must be done again. */
  compact(): Promise<boolean>;
}

const MAX_NAMED = 20;

export function listOf(names: Iterable<string>): string {
  const all = [...names];
  const more = all.length > MAX_NAMED ? ` and ${all.length - MAX_NAMED} more` : "";
  return all.slice(0, MAX_NAMED).join(", ") + more;
}

export function leftOnDisk({ left }: Tally): string | undefined {
  return left.size > 0 ? `Left on disk: ${listOf(left)}.` : undefined;
}
