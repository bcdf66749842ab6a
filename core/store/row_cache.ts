// The rows that this connection has lately read or written, so that a step need not read back what
// the step before it wrote. They are kept only while they are known to be the store's: an undo, a
// failed commit or another process's write drops them all.

import type { Database } from "./database.ts";
import type { Query } from "./query.ts";

/** For each query. A full cache is simply cleared, so it needs no eviction order. */
const MAX_ROWS = 512;

/** One query's answers. Every write must update them. A row is shared, and is never altered. */
export interface CachedQuery<Params, Row> {
  read: Pick<Query<Params, Row>, "sql" | "get" | "one">;
  put(params: Params, row: Row): void;
  /** If the row is cached, `change` gives what it is now, or nothing to have it read again. */
  update(params: Params, change: (row: Row) => Row | undefined): void;
  /** For a write that does not know the keys of its rows. It looks at every cached row. */
  dropWhere(isChanged: (row: Row) => boolean): void;
}

export class RowCache {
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
      if (!this.#isInTransaction && !this.#isSoleWriter) return source.get(params);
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
}
