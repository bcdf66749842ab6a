// What the stores ask of a database. `sqlite/` and `postgres/` each implement it.
//
// Every query is written once, in the SQL that both take. `postgres/hints.ts` rewords the hints to
// SQLite's planner, and PostgreSQL's schema has the few functions of SQLite's that are used.
// tests/store/postgres_schema_test.ts prepares each query there, and checks its plan.

import type { RaylineError } from "../base/errors.ts";
import type { Query } from "./query.ts";
import type { SearchIndex } from "./traces/words.ts";

export interface Database {
  /** For messages: the file's path, or the URL without its password. */
  readonly name: string;
  /** Resolves once nothing more can be saved through this connection. */
  readonly lost: Promise<RaylineError>;
  /** Set for PostgreSQL's leader. See `PostgresLocation`. */
  readonly fence?: number;
  query<Params, Row = never>(sql: string): Query<Params, Row>;
  /** For more rows than memory may hold. Call it inside `reading`. */
  scan<Row>(sql: string): Iterable<Row>;

  /** A commit that is not synced is on disk once a later one is. */
  beginWrite(options?: { isSynced?: boolean }): void;
  /** If `work` throws, its changes alone are undone. After a `problemOf`, roll back instead. */
  inSavepoint<T>(work: () => T): T;
  commitWrite(options?: { isDeletion?: boolean }): void;
  /** Does nothing outside a transaction. */
  rollback(): void;
  /** Call after a commit and before it is acknowledged. */
  checkNotLost(): void;
  /** For many reads at once, which all see the same moment. */
  reading<T>(read: () => T): T;
  /** For a step of deleting. If the disk is full, `work` may run again with space that was kept. */
  deleting<T>(work: () => T): T;
  /** Call before another connection of this process writes. */
  prepareToWrite(): void;

  /** Changes when another connection has written. */
  dataVersion(): number;
  /** A readable error if the store is locked, full or away. Unset for one statement's own error. */
  problemOf(error: unknown): RaylineError | undefined;
  /** False if the file was replaced, or the connection broke. */
  isCurrent(): boolean;
  /** Throws if the disk is known to be too full for a write. */
  checkRoom(): void;
  /** Writes something in the transaction, and changes nothing. */
  writeProbe(): void;

  searchIndex(): SearchIndex;
  upkeep(): Upkeep;
  close(): void;
}

/** A store as a whole: checking it, and ridding it of what was deleted. */
export interface Upkeep {
  name: string;
  formatVersion(): number;
  sizeBytes(): number;
  damage(): string[];
  /** False for a file that `compact` has to read whole, as it must once after an upgrade. */
  isAllWiped(): boolean;
  /** Frees the pages that this connection keeps in memory. */
  freeCache(): void;
  /** Frees and wipes what is left of deleted rows. Resolves with false if that must be done again. */
  compact(signal: AbortSignal): Promise<boolean>;
}

/**
 * The condition that a column holds a key of a user's, which may be too long for an index of
 * PostgreSQL's. There `index_key` hashes a long one. SQLite's driver drops the call.
 */
export function hasKey(column: string, key: string): string {
  // Without the second half, PostgreSQL does not see that an index which leaves out NULLs fits.
  return `index_key(${column}) = index_key(${key}) AND ${column} IS NOT NULL`;
}
