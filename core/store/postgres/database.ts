// A store in PostgreSQL. A write waits in a list, and goes out with the next statement whose answer
// is needed: a read, the end of its command, or the commit.

import { RaylineError } from "../../base/errors.ts";
import { MiB } from "../../base/limits.ts";
import { DEFAULT_DATABASE_TIMEOUT_MS, type PostgresLocation } from "../../base/pool.ts";
import type { Database, Upkeep } from "../database.ts";
import { parametersOf, type Query, rowReader, type Value } from "../query.ts";
import type { SearchIndex } from "../traces/words.ts";
import { Connection } from "./connection.ts";
import type { Answer, Batch, Call, Failure, Opened, SessionOptions } from "./messages.ts";
import { translate } from "./hints.ts";
import { searchIndex } from "./search_index.ts";

/** What the driver's thread may take beyond the session's timeout, to start or on a busy machine. */
const THREAD_GRACE_MS = 30_000;
/** Bounds the memory of a round trip, and its time, which must stay under the session's timeout. */
const MAX_UNSENT_BYTES = MiB;
const ROWS_FETCHED_AT_ONCE = 100;

/** The database is away, full or slow. It is no fault of the statement that met it. */
class DatabaseProblem extends RaylineError {}

export class PostgresDatabase implements Database {
  readonly name: string;
  readonly lost: Promise<RaylineError>;
  readonly fence: number | undefined;
  readonly #connection: Connection;
  readonly #role: SessionOptions["role"];
  readonly #waitMs: number;
  /** By table. Only the leader inserts, so it can count the ids itself. */
  readonly #lastIds = new Map<string, number>();
  readonly #prefetched = new Set<Map<string, unknown>>();
  #unsent: Call[] = [];
  /** Of the writes among them. It is 0 only if there are none. */
  #unsentBytes = 0;
  #cursorCount = 0;
  #isInTransaction = false;
  /** The error after which PostgreSQL takes nothing but a rollback. */
  #abortedBy: Error | undefined;

  constructor(location: PostgresLocation, role: SessionOptions["role"]) {
    const { url, timeoutMs = DEFAULT_DATABASE_TIMEOUT_MS } = location;
    const lost = Promise.withResolvers<RaylineError>();
    this.lost = lost.promise;
    this.#role = role;
    this.#waitMs = timeoutMs + THREAD_GRACE_MS;
    this.#connection = new Connection((failure) => lost.resolve(errorOf(failure) as RaylineError));
    const reply = this.#connection.call<Opened>({ open: { url, role, timeoutMs } }, this.#waitMs);
    if ("failure" in reply) {
      this.close();
      throw errorOf(reply.failure);
    }
    this.name = reply.value.name;
    this.fence = reply.value.fence ?? location.fence;
  }

  query<Params, Row = never>(source: string): Query<Params, Row> {
    const { sql, bind } = parametersOf<Params>(translate(source), "$");
    let toRow: ((cells: unknown) => Row) | undefined;
    const read = (values: Value[], wants: Batch["wants"]): (Row | undefined)[] => {
      const { rows, columns } = this.#ask(sql, values, wants, !toRow);
      toRow ??= rowReader<Row>(columns!);
      return rows.map((cells) => cells ? toRow!(cells) : undefined);
    };
    /** By their values, as JSON. */
    const prefetched = new Map<string, Row | undefined>();
    const get = (params: Params): Row | undefined => {
      const values = bind(params);
      const key = prefetched.size > 0 ? JSON.stringify(values) : "";
      const row = prefetched.get(key);
      return prefetched.delete(key) ? row : read(values, 1)[0];
    };
    return {
      sql,
      run: (params) => this.#write(sql, bind(params)),
      count: (params) => this.#ask(sql, bind(params)).count,
      insert: (params) => {
        const newId = this.#nextId(sql);
        this.#write(sql, bind({ ...params, newId }));
        return newId;
      },
      get,
      all: (params) => read(bind(params), "all_rows") as Row[],
      one: (params) => get(params)!,
      prefetch: (each) => {
        const wanted = new Map(each().map(bind).map((values) => [JSON.stringify(values), values]));
        const calls = [...wanted.values()].map((values): Call => [sql, values]);
        if (calls.length === 0 || !this.#isInTransaction) return;
        this.#unsent.push(...calls.slice(0, -1));
        const rows = read(calls.at(-1)![1], calls.length);
        prefetched.clear();
        [...wanted.keys()].forEach((key, index) => prefetched.set(key, rows[index]));
        this.#prefetched.add(prefetched);
      },
    };
  }

  *scan<Row>(sql: string): Iterable<Row> {
    // A prepared FETCH keeps the columns that it first had, so each cursor has a name of its own.
    const cursor = `scan${++this.#cursorCount}`;
    this.#write(`DECLARE ${cursor} NO SCROLL CURSOR FOR ${sql}`, []);
    const page = this.query<void, Row>(`FETCH ${ROWS_FETCHED_AT_ONCE} FROM ${cursor}`);
    for (let rows = page.all(); rows.length > 0; rows = page.all()) yield* rows;
  }

  beginWrite({ isSynced = true } = {}): void {
    this.checkNotLost();
    this.#begin(this.#role === "reader" ? "BEGIN READ ONLY" : "BEGIN");
    if (!isSynced) this.#unsent.push(["SET LOCAL synchronous_commit = off", []]);
    // At once, since a command must not take this statement's error for its own.
    if (this.#role === "writer") this.#ask("SELECT begin_trace_write($1)", [this.fence ?? null]);
  }

  inSavepoint<T>(work: () => T): T {
    this.#unsent.push(["SAVEPOINT job", []]);
    try {
      const value = work();
      // The next command may build on this one, so its writes must be known to have succeeded.
      this.#confirmWrites();
      return value;
    } catch (error) {
      if (error instanceof DatabaseProblem) throw error;
      if (this.#abortedBy instanceof DatabaseProblem) throw this.#abortedBy;
      const savepointAt = this.#unsent.findLastIndex(([sql]) => sql === "SAVEPOINT job");
      this.#unsent.length = savepointAt + 1;
      this.#unsent.push(["ROLLBACK TO job", []]);
      this.#unsentBytes = 0;
      this.#abortedBy = undefined;
      throw error;
    } finally {
      this.#unsent.push(["RELEASE job", []]);
    }
  }

  commitWrite(): void {
    this.#ask("COMMIT", []);
    this.#end();
  }

  rollback(): void {
    if (!this.#isInTransaction) return;
    this.#end();
    this.#abortedBy = undefined;
    this.#unsent = [];
    this.#unsentBytes = 0;
    // It can fail only by losing the connection, which ends the transaction too.
    this.#connection.call({ calls: [["ROLLBACK", []]], wants: "all_rows" }, this.#waitMs);
  }

  reading<T>(read: () => T): T {
    this.#begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    try {
      return read();
    } finally {
      this.rollback();
    }
  }

  deleting<T>(work: () => T): T {
    return work();
  }

  /** Nobody else writes what the leader caches. */
  dataVersion(): number {
    return 0;
  }

  problemOf(error: unknown): RaylineError | undefined {
    return error instanceof DatabaseProblem ? error : undefined;
  }

  isCurrent(): boolean {
    return !this.#connection.failure;
  }

  checkNotLost(): void {
    if (this.#connection.failure) throw errorOf(this.#connection.failure);
  }

  /** The server's disk is not ours to measure. A write that finds it full is refused. */
  checkRoom(): void {}

  prepareToWrite(): void {}

  writeProbe(): void {
    this.#write("UPDATE format SET version = version", []);
  }

  searchIndex(): SearchIndex {
    return searchIndex(this);
  }

  upkeep(): Upkeep {
    const format = this.query<void, { version: number }>("SELECT version FROM format");
    const size = this.query<void, { bytes: number }>(
      "SELECT pg_database_size(current_database()) AS bytes",
    );
    const invalid = this.query<void, { name: string }>(
      `SELECT relname AS name FROM pg_index JOIN pg_class ON oid = indexrelid
       WHERE relnamespace = to_regnamespace(current_schema) AND NOT indisvalid`,
    );
    return {
      name: this.name,
      formatVersion: () => format.one().version,
      sizeBytes: () => size.one().bytes,
      damage: () => invalid.all().map(({ name }) => `the index ${name} is invalid`),
      freeCache() {},
      // The server's own vacuum frees deleted rows. No client can have their bytes overwritten.
      isAllWiped: () => true,
      compact: () => Promise.resolve(true),
    };
  }

  close(): void {
    this.#connection.close(this.#waitMs);
  }

  #begin(sql: string): void {
    this.#isInTransaction = true;
    this.#unsent.push([sql, []]);
  }

  #end(): void {
    this.#isInTransaction = false;
    for (const rows of this.#prefetched) rows.clear();
  }

  #write(sql: string, values: Value[]): void {
    if (!this.#isInTransaction) return void this.#ask(sql, values);
    this.#unsent.push([sql, values]);
    this.#unsentBytes += sql.length;
    for (const value of values) {
      if (typeof value !== "number") this.#unsentBytes += value?.length ?? 0;
    }
    if (this.#unsentBytes > MAX_UNSENT_BYTES) this.#confirmWrites();
  }

  #confirmWrites(): void {
    if (this.#abortedBy) throw this.#abortedBy;
    if (this.#unsentBytes > 0) this.#ask(...this.#unsent.pop()!);
  }

  /** Sends what has waited, and then this statement. */
  #ask(sql: string, values: Value[], wants: Batch["wants"] = "all_rows", wantsColumns = false) {
    if (this.#abortedBy) throw this.#abortedBy;
    const calls: Call[] = [...this.#unsent, [sql, values]];
    this.#unsent = [];
    this.#unsentBytes = 0;
    const reply = this.#connection.call<Answer>({ calls, wants, wantsColumns }, this.#waitMs);
    if ("value" in reply) return reply.value;
    const error = errorOf(reply.failure);
    if (this.#isInTransaction) this.#abortedBy = error;
    throw error;
  }

  #nextId(insert: string): number {
    const [, table = "", column] = /^INSERT INTO (\w+) \((\w+)/.exec(insert)!;
    const last = this.#lastIds.get(table) ??
      Number(this.#ask(`SELECT coalesce(max(${column}), 0) FROM ${table}`, []).rows[0]![0]);
    this.#lastIds.set(table, last + 1);
    return last + 1;
  }
}

function errorOf({ kind, code, message, hint }: Failure): Error {
  if (code === undefined) return new Error(message);
  return new (kind === "statement" ? RaylineError : DatabaseProblem)({ code, message, hint });
}
