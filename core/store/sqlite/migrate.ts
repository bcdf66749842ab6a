// Bringing a store to the newest format. Its format is the number of migrations it has been through.

import { DatabaseSync } from "node:sqlite";
import { RaylineError } from "../../base/errors.ts";
import { removeIfThere } from "../../base/files.ts";
import { MiB } from "../../base/limits.ts";
import { upgradeCopyOf } from "../../base/pool.ts";
import { upgradeNotice } from "../../base/upgrade_notice.ts";
import type { SqliteDatabase } from "./database.ts";

/**
 * SQL, or a function for what SQL cannot do. It runs with foreign keys off, so that it can rebuild
 * a table. Nothing cascades: it deletes the children of a row that it deletes.
 */
export type Migration = string | ((db: SqliteDatabase) => void);

export function formatOf(db: DatabaseSync): number {
  return Number(db.prepare("PRAGMA user_version").get()?.user_version);
}

/** Runs the migrations that `db` lacks in one transaction, so a failure or a crash changes nothing. */
export function migrate(db: SqliteDatabase, migrations: readonly Migration[]): void {
  const pending = migrations.slice(formatOf(db));
  if (pending.length === 0) return;
  // With the keys on, dropping a table deletes its children's rows. SQLite ignores this pragma
  // inside a transaction.
  db.exec("PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE");
  try {
    for (const migration of pending) {
      if (typeof migration === "string") db.exec(migration);
      else migration(db);
    }
    checkForeignKeys(db);
    db.exec(`PRAGMA user_version = ${migrations.length}; COMMIT`);
  } finally {
    if (db.isTransaction) db.exec("ROLLBACK");
    db.exec("PRAGMA foreign_keys = ON");
  }
}

/** Edits a table's SQL, as for a check, which SQLite can change only by copying the table. */
export function rebuildTable(
  db: SqliteDatabase,
  table: string,
  edits: [old: string, now: string][],
): void {
  const [create = "", ...attached] = db.prepare(
    "SELECT sql FROM sqlite_schema WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY type <> 'table'",
  ).all(table).map(({ sql }) => String(sql));
  const columns = edits.reduce((sql, [old, now]) => {
    if (!sql.includes(old)) throw new Error(`The table ${table} has no ${old}`);
    return sql.replace(old, now);
  }, create.slice(create.indexOf("(")));
  // Without the pragma, the renaming fails on any trigger that names the table just dropped.
  db.exec(`CREATE TABLE rebuilt ${columns};
    INSERT INTO rebuilt SELECT * FROM ${table};
    DROP TABLE ${table};
    PRAGMA legacy_alter_table = ON;
    ALTER TABLE rebuilt RENAME TO ${table};
    PRAGMA legacy_alter_table = OFF;
    ${attached.join(";\n")}`);
}

function checkForeignKeys(db: DatabaseSync): void {
  const orphan = db.prepare("SELECT * FROM pragma_foreign_key_check LIMIT 1").get();
  if (!orphan) return;
  throw new RaylineError({
    code: "unavailable",
    message: `Cannot upgrade the store: a row of ${orphan.table} has no row in ${orphan.parent}`,
    hint: "The store was left as it was. Go on with the ray that wrote it, and report this",
  });
}

/**
 * Throws if another process has the store open, since an older ray would go on writing the old
 * format. Otherwise leaves the whole database in its one file, ready to be copied.
 */
export function checkUnused(path: string): void {
  const db = new DatabaseSync(path);
  try {
    // Every connection to a WAL database holds a shared lock for as long as it is open.
    db.exec("PRAGMA busy_timeout = 1000; PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT");
    db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  } catch (error) {
    if (!(error instanceof Error && error.message.startsWith("database is locked"))) throw error;
    throw new RaylineError({
      code: "store_busy",
      message: `Cannot upgrade ${path} while another program has it open`,
      hint: "Stop the older ray that uses it, and try again",
    });
  } finally {
    db.close();
  }
}

/** The copy takes its name last, so that one which a crash cut short never looks whole. */
export function copyAside(path: string): void {
  const draft = `${upgradeCopyOf(path)}.draft`;
  try {
    // An upgrade that was killed left a copy too, and the disk need not hold both.
    removeIfThere(upgradeCopyOf(path));
    Deno.copyFileSync(path, draft);
    using copy = Deno.openSync(draft, { write: true });
    // Its age decides when it is removed, and on macOS a copy keeps the time of its original.
    copy.utimeSync(new Date(), new Date());
    copy.syncSync();
    Deno.renameSync(draft, upgradeCopyOf(path));
  } catch (error) {
    removeIfThere(draft);
    throw noRoomToUpgrade(path, error);
  }
}

/** The copy, a log that may hold every page, and the tables that are rebuilt beside the old ones. */
const ROOM_PER_BYTE = 3;

export function noRoomToUpgrade(path: string, cause: unknown): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `Cannot upgrade ${path}: ${(cause as Error).message}`,
    hint: `It needs up to ${sizeOf(path, ROOM_PER_BYTE)} free on its disk. It was left as it was`,
  });
}

export function announceUpgrade(path: string): void {
  upgradeNotice.listener?.(
    `Upgrading ${path} (${sizeOf(path)}). It is safe to interrupt, and then starts over`,
  );
}

function sizeOf(path: string, times = 1): string {
  return `${Math.ceil(times * Deno.statSync(path).size / MiB)} MiB`;
}
