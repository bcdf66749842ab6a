// Copies of whole stores: into the SQLite files of a backup, and from those into PostgreSQL.
//
// Between the two databases, rows go table by table under the same names. Only the search index
// differs, and is built anew.

import { backup } from "node:sqlite";
import { RaylineError } from "../base/errors.ts";
import type { PostgresLocation } from "../base/pool.ts";
import type { Database } from "./database.ts";
import { PostgresDatabase } from "./postgres/database.ts";
import type { Value } from "./query.ts";
import type { SqliteDatabase } from "./sqlite/database.ts";
import { openSqlite } from "./sqlite/open.ts";
import { runMigrations, TRACE_MIGRATIONS } from "./sqlite/formats.ts";
import { indexEverySpan } from "./sqlite/search_index.ts";

/** Long, since committing a whole store is slow, and no takeover waits for these sessions. */
const TIMEOUT_MS = 10 * 60_000;

/** Triggers fill the first. The others are the search index. */
const DERIVED_TABLES = ["run_counts", "words", "words_to_remove"];
/** A database that a daemon has only been started on has rows in none of these. */
const USERS_TABLES = ["runs", "definitions", "events", "deliveries", "traces", "scores", "audit"];

/** The path of each store's file. One that is unset is left out. */
export interface StoreFiles {
  runs?: string;
  traces?: string;
}

/** Works beside a running daemon. The files of `to` must not exist. */
export async function copyStores(
  from: StoreFiles | PostgresLocation,
  to: StoreFiles,
  homeDir: string,
): Promise<void> {
  if ("url" in from) return copyFromPostgres(from, to, homeDir);
  // In this order the copy may repeat a span, which is harmless, but cannot miss one.
  for (const kind of ["runs", "traces"] as const) {
    const [source, target] = [from[kind], to[kind]];
    if (!source || !target) continue;
    const options = { readOnly: true, mayUpgrade: kind === "traces" };
    using held = new DisposableStack();
    const db = held.adopt(openSqlite(source, migrationsOf(kind, homeDir), options), close);
    Deno.openSync(target, { createNew: true, write: true, mode: 0o600 }).close();
    // In one step, since a copy in several starts over at every commit.
    await backup(db, target, { rate: -1 });
  }
}

function copyFromPostgres(location: PostgresLocation, to: StoreFiles, homeDir: string): void {
  using held = new DisposableStack();
  const from = held.adopt(openPostgres(location, "reader"), close);
  from.reading(() => {
    for (const [kind, file] of openFiles(held, to, homeDir)) {
      file.beginWrite();
      copyTables(from, file, tablesOf(from, file));
      if (kind === "traces") indexEverySpan(file, file.searchIndex());
      else file.exec(HOLD_TRACED_ORDINAL);
      file.commitWrite();
    }
  });
}

/** SQLite goes on from the highest ordinal, so a new row could otherwise pass for one that is traced. */
const HOLD_TRACED_ORDINAL = `
  INSERT INTO journal SELECT traced_ordinal, NULL, 0, 'placeholder', 0, '{}' FROM counters
  WHERE traced_ordinal > (SELECT coalesce(max(ordinal), 0) FROM journal)`;

export interface EmptyDatabase extends Disposable {
  /** In one transaction, so a failure or a crash leaves the database empty. */
  fill(from: StoreFiles, homeDir: string): void;
}

/** Takes the lead, so that no daemon starts on it. Throws if it holds anything of a user's. */
export function openEmptyDatabase(location: PostgresLocation): EmptyDatabase {
  using held = new DisposableStack();
  const db = held.adopt(openPostgres(location, "leader"), close);
  const used = USERS_TABLES.find((table) => db.query(`SELECT 1 FROM ${table} LIMIT 1`).get({}));
  if (used) {
    throw new RaylineError({
      code: "conflict",
      message: `${db.name} is in use (it has rows in ${used}), and a restore replaces no store`,
      hint: "Name a new database",
    });
  }
  const kept = held.move();
  return { fill: (...args) => fill(db, ...args), [Symbol.dispose]: () => kept.dispose() };
}

function fill(db: Database, from: StoreFiles, homeDir: string): void {
  using held = new DisposableStack();
  held.defer(() => db.rollback());
  db.beginWrite();
  for (const [kind, file] of openFiles(held, from, homeDir)) {
    const tables = tablesOf(db, file);
    copyTables(file, db, tables);
    if (kind === "traces") indexEverySpan(file, db.searchIndex());
    for (const { name, identity } of tables) {
      if (!identity) continue;
      db.query(
        `SELECT setval(pg_get_serial_sequence('${name}', '${identity}'), max(${identity}))
         FROM ${name}`,
      ).run({});
    }
  }
  db.commitWrite();
}

interface Table {
  name: string;
  columns: string[];
  /** The column that a sequence fills. */
  identity?: string;
}

/** Those of one store, in the order in which they were made: each after those that it refers to. */
function tablesOf(postgres: Database, file: SqliteDatabase): Table[] {
  const inFile = file.query<void, { name: string }>("SELECT name FROM sqlite_schema").all()
    .map(({ name }) => name);
  return postgres.query<void, Table>(
    `SELECT relname AS name, json_agg(attname) AS columns_json,
       max(CAST(attname AS TEXT)) FILTER (WHERE attidentity <> '') AS identity
     FROM pg_class JOIN pg_attribute ON attrelid = oid
     WHERE relnamespace = to_regnamespace(current_schema) AND relkind = 'r'
       AND attnum > 0 AND NOT attisdropped
     GROUP BY oid, relname ORDER BY oid`,
  ).all().filter(({ name }) => inFile.includes(name) && !DERIVED_TABLES.includes(name));
}

function copyTables(from: Database, to: Database, tables: Table[]): void {
  // A new store has some rows already, such as its counters.
  for (const { name } of tables) to.query(`DELETE FROM ${name}`).run({});
  for (const { name, columns } of tables) {
    // Under plain names, JSON and flags pass as they are stored.
    const cells = columns.map((column, index) => `${column} AS c${index}`);
    const insert = to.query<Record<string, Value>>(
      `INSERT INTO ${name} (${columns}) VALUES (${columns.map((_, index) => `:c${index}`)})`,
    );
    for (const row of from.scan<Record<string, Value>>(`SELECT ${cells} FROM ${name}`)) {
      insert.run(row);
    }
  }
}

function* openFiles(held: DisposableStack, files: StoreFiles, homeDir: string) {
  for (const kind of ["runs", "traces"] as const) {
    if (!files[kind]) continue;
    const db = openSqlite(files[kind], migrationsOf(kind, homeDir), { isCopy: true });
    yield [kind, held.adopt(db, close)] as const;
  }
}

function migrationsOf(kind: keyof StoreFiles, homeDir: string) {
  return kind === "runs" ? runMigrations(homeDir) : TRACE_MIGRATIONS;
}

function openPostgres({ url }: PostgresLocation, role: "leader" | "reader"): Database {
  return new PostgresDatabase({ url, timeoutMs: TIMEOUT_MS }, role);
}

function close(db: Database): void {
  db.close();
}
