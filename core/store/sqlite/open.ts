// Opens a store's file: creates it, upgrades it or refuses it.

import { dirname } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { removeIfThere, statIfThere } from "../../base/files.ts";
import { upgradeCopyOf } from "../../base/pool.ts";
import { SqliteDatabase } from "./database.ts";
import { DiskReserve } from "./disk_reserve.ts";
import {
  fromNewerVersion,
  isDiskProblem,
  notSetUp,
  OlderFormatError,
  storeEmptied,
  storeProblem,
} from "./errors.ts";
import {
  announceUpgrade,
  checkUnused,
  copyAside,
  formatOf,
  migrate,
  type Migration,
  noRoomToUpgrade,
} from "./migrate.ts";

export interface DatabaseOptions {
  /** For a look at a store that another process owns. It throws an `OlderFormatError` if need be. */
  readOnly?: boolean;
  /** With `readOnly`, upgrades such a store instead. For a run store, call `upgradePool`. */
  mayUpgrade?: boolean;
  /** The file is a copy of a backup, so it need not be copied aside before an upgrade. */
  isCopy?: boolean;
  /** Whether a lock keeps every other process from writing. */
  isSoleWriter?: boolean;
  /** How long a write waits, blocking, for another process's. */
  busyTimeoutMs?: number;
}

/** Opens a private, durable SQLite file and brings it to the last of `migrations`. */
export function openSqlite(
  path: string,
  migrations: readonly Migration[],
  options: DatabaseOptions,
): SqliteDatabase {
  const { readOnly = false, isCopy = false } = options;
  if (!readOnly) Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // Processes that start together take turns: SQLite does not queue a switch to WAL, and nobody
  // may open a store in the middle of its upgrade.
  using folder = Deno.openSync(dirname(path));
  folder.lockSync(true);
  if (!readOnly) createPrivately(path);
  refuseIfEmptied(path);
  const reserve = readOnly || isCopy ? undefined : new DiskReserve(path);
  const open = () => Object.assign(connectAndMigrate(path, migrations, options), { reserve });
  try {
    const db = open();
    reserve?.refill();
    return db;
  } catch (error) {
    // Even a reader needs SQLite's index of the log, which is a file.
    if (isCopy || !isDiskProblem(error)) throw error;
    return new DiskReserve(path).lend(open);
  }
}

function connectAndMigrate(
  path: string,
  migrations: readonly Migration[],
  options: DatabaseOptions,
): SqliteDatabase {
  const { readOnly = false, isCopy, isSoleWriter = false, busyTimeoutMs = 30_000 } = options;
  const connect = (readOnly: boolean): SqliteDatabase => {
    const db = new SqliteDatabase(path, { readOnly });
    db.exec(`PRAGMA busy_timeout = ${busyTimeoutMs}`);
    return db;
  };
  let db = connect(readOnly);
  let isUpgrading = false;
  try {
    const format = formatOf(db);
    if (format > migrations.length) throw fromNewerVersion(path, format, migrations.length);
    if (format === 0 && readOnly) throw notSetUp(path);
    if (format > 0 && format < migrations.length) {
      if (readOnly && !options.mayUpgrade) {
        throw new OlderFormatError(path, format, migrations.length);
      }
      db.close();
      checkUnused(path);
      announceUpgrade(path);
      if (!isCopy) copyAside(path);
      isUpgrading = true;
      db = connect(false);
    } else if (readOnly) return db;
    configure(db);
    // Only a new store is known to be wiped. An upgrade or a backup writes pages past the wiper.
    if (format < migrations.length || isCopy) db.wiper.isAllWiped = format === 0 && isSoleWriter;
    migrate(db, migrations);
    isUpgrading = false;
    removeIfThere(path + BEING_MADE);
    db.keepsWiped = isSoleWriter;
    return db;
  } catch (error) {
    if (db.isOpen) db.close();
    if (isUpgrading) {
      // The older ray may go on with the store, and its erasures would not reach the copy.
      removeIfThere(upgradeCopyOf(path));
      if (isDiskProblem(error)) throw noRoomToUpgrade(path, error);
    }
    throw storeProblem(error, path) ?? error;
  }
}

/** The suffix of a marker file, which exists until a new store has its tables. */
const BEING_MADE = ".new";

function createPrivately(path: string): void {
  if (statIfThere(path)) return;
  for (const name of [path + BEING_MADE, path]) {
    Deno.openSync(name, { create: true, write: true, mode: 0o600 }).close();
  }
}

/** SQLite would take an empty file for a new database, and delete the log that lies beside it. */
function refuseIfEmptied(path: string): void {
  if (statIfThere(path)?.size === 0 && !statIfThere(path + BEING_MADE)) throw storeEmptied(path);
}

function configure(db: DatabaseSync): void {
  // Only a new file takes these, and VACUUM itself is refused under our permissions. A commit
  // changes a little of many pages and writes each whole, so small ones make it quicker.
  if (formatOf(db) === 0) db.exec("PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL");
  // With secure_delete, what is replaced or erased does not linger in the file's free space.
  // On macOS, only fullfsync makes the drive write out its own cache.
  db.exec(`
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 2000;
    PRAGMA journal_size_limit = 16777216`);
}
