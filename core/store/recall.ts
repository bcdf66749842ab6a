// The rows that this connection has lately read or written, so that a step need not read back what
// the step before it wrote. Only a transaction is served from here, and only while the rows are
// known to be the file's: an undo, a failed commit or another process's write drops them all.

import type { DatabaseSync } from "node:sqlite";
import { type Query, query } from "./query.ts";

/** Of one table. When it is full it starts again, which needs no bookkeeping. */
const MAX_ROWS = 512;

/** Whoever writes to the table must tell the shelf. Its rows are shared, and never changed. */
export interface Shelf<Row> {
  /** The query, answered from the shelf where it can be. */
  serving<Params>(read: Query<Params, Row>, keyOf: (params: Params) => string): Query<Params, Row>;
  put(key: string, row: Row): void;
  /** If the row is on the shelf, `change` gives what it is now, or nothing to have it read again. */
  update(key: string, change: (row: Row) => Row | undefined): void;
}

export class Recall {
  readonly #dataVersion: Query<void, { dataVersion: number }>;
  readonly #shelves: Map<string, unknown>[] = [];
  #knownVersion: number | undefined;
  #isInTransaction = false;

  constructor(db: DatabaseSync) {
    this.#dataVersion = query(db, "PRAGMA data_version");
  }

  /** Call once the transaction holds the write lock. */
  begin(): void {
    const { dataVersion } = this.#dataVersion.one();
    if (dataVersion !== this.#knownVersion) this.forget();
    this.#knownVersion = dataVersion;
    this.#isInTransaction = true;
  }

  end(): void {
    this.#isInTransaction = false;
  }

  forget(): void {
    for (const rows of this.#shelves) rows.clear();
  }

  shelf<Row>(): Shelf<Row> {
    const rows = new Map<string, Row>();
    this.#shelves.push(rows);
    const isInTransaction = (): boolean => this.#isInTransaction;
    const put = (key: string, row: Row): void => {
      if (rows.size >= MAX_ROWS) rows.clear();
      rows.set(key, row);
    };
    return {
      put,
      update(key, change) {
        const before = rows.get(key);
        const row = before && change(before);
        if (row) rows.set(key, row);
        else rows.delete(key);
      },
      serving<Params>(read: Query<Params, Row>, keyOf: (params: Params) => string) {
        const get = (params: Params): Row | undefined => {
          if (!isInTransaction()) return read.get(params);
          const key = keyOf(params);
          let row = rows.get(key);
          if (!row && (row = read.get(params))) put(key, row);
          return row;
        };
        return { ...read, get, one: (params: Params) => get(params) ?? read.one(params) };
      },
    };
  }
}
