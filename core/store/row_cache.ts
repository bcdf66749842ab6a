// The rows that this connection has lately read or written, so that a step need not read back what
// the step before it wrote. They are kept only while they are known to be the store's: an undo, a
// failed commit or another process's write drops them all.

import type { Json } from "../base/json.ts";
import { KiB } from "../base/limits.ts";
import type { Database } from "./database.ts";
import type { Query } from "./query.ts";

/** For each query. A full cache is simply cleared, so it needs no eviction order. */
const MAX_ROWS = 512;
/** Of all that a new run has written to one table. */
const MAX_KEPT_CHARS = 4 * KiB;

/** One query's answers. Every write must update them. A row is shared, and is never altered. */
export interface CachedQuery<Params, Row> {
  read: Pick<Query<Params, Row>, "sql" | "get" | "one">;
  put(params: Params, row: Row): void;
  /** If the row is cached, `change` gives what it is now, or nothing to have it read again. */
  update(params: Params, change: (row: Row) => Row | undefined): void;
  /** For a write that does not know the keys of its rows. It looks at every cached row. */
  dropWhere(isChanged: (row: Row) => boolean): void;
}

/** All the rows that one table has of each run that was made lately, for as long as they are small. */
export interface NewRunRows {
  /** By key, in the order in which they were last set. Unset if the table must be asked. */
  of(runId: string): ReadonlyMap<string, KeptRow> | undefined;
  set(runId: string, key: string, value: Json): void;
  drop(runId: string): void;
}

/** `revision` counts the run's writes to the table. */
export type KeptRow = { json: string; revision: number };

export class RowCache {
  /** Each is called for a run that has just been made, and so has no other rows yet. */
  readonly onNewRun = new Set<(runId: string) => void>();
  readonly #db: Database;
  readonly #caches: Map<unknown, unknown>[] = [];
  readonly #isSoleWriter: boolean;
  #knownVersion: number | undefined;
  #isInTransaction = false;

  /** If other processes write too, the cache is used only inside a transaction. */
  constructor(db: Database, isSoleWriter: boolean) {
    this.#db = db;
    this.#isSoleWriter = isSoleWriter;
  }

  /** Call once the transaction holds the write lock. */
  begin(): void {
    const dataVersion = this.#db.dataVersion();
    if (dataVersion !== this.#knownVersion) this.forget();
    this.#knownVersion = dataVersion;
    this.#isInTransaction = true;
  }

  end(): void {
    this.#isInTransaction = false;
  }

  forget(): void {
    for (const rows of this.#caches) rows.clear();
  }

  /** For a rare write, which need not work out what it has changed. */
  forgetting<Params>(write: Query<Params, never>): Pick<Query<Params, never>, "sql" | "run"> {
    return { sql: write.sql, run: (params) => (this.forget(), write.run(params)) };
  }

  cached<Params, Row>(
    source: Query<Params, Row>,
    keyOf: (params: Params) => string | number,
  ): CachedQuery<Params, Row> {
    const rows = new Map<string | number, Row>();
    this.#caches.push(rows);
    const put = (params: Params, row: Row): void => {
      if (rows.set(keyOf(params), row).size > MAX_ROWS) rows.clear();
    };
    const get = (params: Params): Row | undefined => {
      if (!this.#isUsable()) return source.get(params);
      let row = rows.get(keyOf(params));
      if (!row && (row = source.get(params))) put(params, row);
      return row;
    };
    return {
      read: { sql: source.sql, get, one: (params: Params) => get(params) ?? source.one(params) },
      put,
      update(params: Params, change: (row: Row) => Row | undefined): void {
        const key = keyOf(params);
        const before = rows.get(key);
        const row = before && change(before);
        if (row) rows.set(key, row);
        else rows.delete(key);
      },
      dropWhere(isChanged: (row: Row) => boolean): void {
        rows.forEach((row, key) => isChanged(row) && rows.delete(key));
      },
    };
  }

  newRunRows(): NewRunRows {
    const runs = new Map<string, { rows: Map<string, KeptRow>; writes: number; chars: number }>();
    this.#caches.push(runs);
    this.onNewRun.add((runId) => {
      runs.set(runId, { rows: new Map(), writes: 0, chars: 0 });
      // One that is dropped never comes back, so the oldest goes and not all.
      if (runs.size > MAX_ROWS) runs.delete(runs.keys().next().value!);
    });
    return {
      of: (runId) => this.#isUsable() ? runs.get(runId)?.rows : undefined,
      drop: (runId) => void runs.delete(runId),
      set(runId, key, value): void {
        const run = runs.get(runId);
        if (!run) return;
        const json = JSON.stringify(value);
        if ((run.chars += key.length + json.length) > MAX_KEPT_CHARS) {
          return void runs.delete(runId);
        }
        run.rows.delete(key);
        run.rows.set(key, { json, revision: ++run.writes });
      },
    };
  }

  #isUsable(): boolean {
    return this.#isInTransaction || this.#isSoleWriter;
  }
}
