// A store in PostgreSQL. A write waits in a list, and goes out with the next statement whose answer
// is needed: a read, the end of its command, or the commit.

import { RaylineError } from "../../base/errors.ts";
import { DEFAULT_DATABASE_TIMEOUT_MS, type PostgresLocation } from "../../base/pool.ts";
import type { Database, Upkeep } from "../database.ts";
import { parametersOf, type Query, rowReader, type Value } from "../query.ts";
import type { SearchIndex } from "../traces/words.ts";
import { Connection } from "./connection.ts";
import type { Answer, Batch, Call, Failure, Opened, SessionOptions } from "./messages.ts";
import { searchIndex } from "./search_index.ts";

/** What the driver's thread may take beyond the session's timeout, to start or on a busy machine. */
const THREAD_GRACE_MS = 30_000;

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
  #unsent: Call[] = [];
  #hasUnsentWrites = false;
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
    const read = (params: Params, wants: Batch["wants"]): Row[] => {
      const { rows, columns } = this.#ask(sql, bind(params), wants, !toRow);
      return rows.map(toRow ??= rowReader<Row>(columns!));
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
      get: (params) => read(params, "first_row")[0],
      all: (params) => read(params, "all_rows"),
      one: (params) => read(params, "first_row")[0]!,
    };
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
      this.#hasUnsentWrites = false;
      this.#abortedBy = undefined;
      throw error;
    } finally {
      this.#unsent.push(["RELEASE job", []]);
    }
  }

  commitWrite(): void {
    this.#ask("COMMIT", []);
    this.#isInTransaction = false;
  }

  rollback(): void {
    if (!this.#isInTransaction) return;
    this.#isInTransaction = false;
    this.#abortedBy = undefined;
    this.#unsent = [];
    this.#hasUnsentWrites = false;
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
    const invalid = this.query<void, { name: string }>(
      `SELECT relname AS name FROM pg_index JOIN pg_class ON oid = indexrelid
       WHERE relnamespace = to_regnamespace(current_schema) AND NOT indisvalid`,
    );
    return {
      formatVersion: () => format.one().version,
      damage: () => invalid.all().map(({ name }) => `the index ${name} is invalid`),
      copyTo: () => {
        const message = `${this.name} is not a file that ray can copy`;
        const hint = "Back it up with pg_dump";
        return Promise.reject(new RaylineError({ code: "bad_request", message, hint }));
      },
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

  #write(sql: string, values: Value[]): void {
    if (!this.#isInTransaction) return void this.#ask(sql, values);
    this.#unsent.push([sql, values]);
    this.#hasUnsentWrites = true;
  }

  #confirmWrites(): void {
    if (this.#abortedBy) throw this.#abortedBy;
    if (this.#hasUnsentWrites) this.#ask(...this.#unsent.pop()!);
  }

  /** Sends what has waited, and then this statement. */
  #ask(sql: string, values: Value[], wants: Batch["wants"] = "all_rows", wantsColumns = false) {
    if (this.#abortedBy) throw this.#abortedBy;
    const calls: Call[] = [...this.#unsent, [sql, values]];
    this.#unsent = [];
    this.#hasUnsentWrites = false;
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

/** Drops SQLite's hints, or words them so that PostgreSQL's planner does the same. */
function translate(sql: string): string {
  return sql
    .replace(/ (INDEXED BY \w+|NOT INDEXED|OR FAIL)\b|(?<=LIMIT )\+/g, "")
    // A unary plus hides a column from the indexes.
    .replace(/\+([a-z][\w.]*)/g, "coalesce($1)")
    // With a function that gives rows, it is run for each row, and never as a join or a hash of all.
    .replace(/EXISTS \(\s*SELECT 1\b/g, "EXISTS (SELECT generate_series(1, 1)")
    // PostgreSQL has no index for this comparison. No id is 0.
    .replace(/(\w+_id) IS NOT DISTINCT FROM (:\w+)/g, "coalesce($1, 0) = coalesce($2, 0)");
}

function errorOf({ kind, code, message, hint }: Failure): Error {
  if (code === undefined) return new Error(message);
  return new (kind === "statement" ? RaylineError : DatabaseProblem)({ code, message, hint });
}
