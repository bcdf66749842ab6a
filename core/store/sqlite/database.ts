import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { RaylineError } from "../../base/errors.ts";
import { removeIfThere, statIfThere } from "../../base/files.ts";
import { KiB } from "../../base/limits.ts";
import { upgradeCopyOf } from "../../base/pool.ts";
import type { Database, Upkeep } from "../database.ts";
import type { Query } from "../query.ts";
import type { SearchIndex } from "../traces/words.ts";
import { DISK_HINT, DiskReserve } from "./disk_reserve.ts";
import {
  announceUpgrade,
  checkUnused,
  copyAside,
  formatOf,
  migrate,
  type Migration,
  noRoomToUpgrade,
} from "./migrate.ts";
import { query, scan } from "./query.ts";
import { searchIndex } from "./search_index.ts";
import { fileUpkeep } from "./upkeep.ts";
import { Wiper } from "./wiper.ts";

/** More than the start of a run writes, unless its input is large. */
const PROBE_BYTES = 256 * KiB;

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

/** Write between `beginWrite` and `commitWrite`, which keep the file ready for a deletion. */
export class SqliteDatabase extends DatabaseSync implements Database {
  readonly name: string;
  readonly path: string;
  readonly wiper: Wiper = new Wiper(this);
  /** Whether pages are wiped as they reach the file. Only a store's sole writer can see to that. */
  keepsWiped = false;
  /** Unset for a reader, and for a copy. */
  reserve: DiskReserve | undefined;
  readonly #lost = Promise.withResolvers<RaylineError>();
  readonly lost: Promise<RaylineError> = this.#lost.promise;
  readonly #inode: number | null;
  readonly #begin = this.query<void>("BEGIN IMMEDIATE");
  readonly #commit = this.query<void>("COMMIT");
  readonly #savepoint = this.query<void>("SAVEPOINT job");
  readonly #release = this.query<void>("RELEASE job");
  readonly #undo = this.query<void>("ROLLBACK TO job");
  readonly #dataVersion = this.query<void, { dataVersion: number }>("PRAGMA data_version");
  readonly #pageCount = this.query<void, { pageCount: number }>("PRAGMA page_count");
  #isSynced = true;
  #pageBytes: number | undefined;
  #committedPages: number | undefined;
  #file: Deno.FsFile | undefined;

  constructor(path: string, options: { readOnly: boolean }) {
    super(path, options);
    this.name = path;
    // SQLite follows a link, and keeps its log beside the real file.
    this.path = Deno.realPathSync(path);
    this.#inode = Deno.statSync(path).ino;
  }

  query<Params, Row = never>(sql: string): Query<Params, Row> {
    return query(this, sql);
  }

  scan<Row>(sql: string): Iterable<Row> {
    return scan(this, sql);
  }

  pragma(text: string): unknown[] {
    return this.prepare(`PRAGMA ${text}`).all().map((row) => Object.values(row)[0]);
  }

  /** For a write that does not go through `beginWrite`. */
  prepareToWrite(): void {
    if (this.keepsWiped) this.wiper.wipeCheckpointed();
  }

  beginWrite({ isSynced = true } = {}): void {
    this.#setSynced(isSynced);
    this.prepareToWrite();
    this.#begin.run();
    this.#committedPages ??= this.#pageCount.one().pageCount;
  }

  inSavepoint<T>(work: () => T): T {
    this.#savepoint.run();
    try {
      const value = work();
      this.#release.run();
      return value;
    } catch (error) {
      // On such trouble SQLite may already have undone the whole transaction.
      if (this.problemOf(error)) throw error;
      this.#undo.run();
      this.#release.run();
      throw error;
    }
  }

  /** Refuses to grow the store past what its reserve covers, unless that is to delete something. */
  commitWrite({ isDeletion = false } = {}): void {
    const { pageCount } = this.#pageCount.one();
    if (!isDeletion && pageCount > this.#committedPages!) {
      this.reserve?.cover(pageCount * (this.#pageBytes ??= Number(this.pragma("page_size"))));
    }
    this.#commit.run();
    this.#committedPages = pageCount;
    this.#setSynced(true);
  }

  rollback(): void {
    if (!this.isOpen) return;
    if (this.isTransaction) this.exec("ROLLBACK");
    this.#setSynced(true);
  }

  #setSynced(isSynced: boolean): void {
    if (isSynced !== this.#isSynced) this.pragma(`synchronous = ${isSynced ? "FULL" : "NORMAL"}`);
    this.#isSynced = isSynced;
  }

  /** SQLite goes on writing to a deleted file without complaint. */
  checkNotLost(): void {
    const file = statIfThere(this.name);
    if (file?.ino === this.#inode && file.size > 0) return;
    const error = file?.ino === this.#inode ? storeEmptied(this.name) : storeDeleted(this.name);
    this.#lost.resolve(error);
    throw error;
  }

  /** The reads take the file's lock only once. */
  reading<T>(read: () => T): T {
    this.exec("BEGIN");
    try {
      return read();
    } finally {
      if (this.isTransaction) this.exec("COMMIT");
    }
  }

  dataVersion(): number {
    return this.#dataVersion.one().dataVersion;
  }

  problemOf(error: unknown): RaylineError | undefined {
    return storeProblem(error, this.name);
  }

  isCurrent(): boolean {
    return statIfThere(this.name)?.ino === this.#inode;
  }

  checkRoom(): void {
    this.reserve?.checkRoom(PROBE_BYTES);
  }

  writeProbe(): void {
    this.exec(`CREATE TABLE probe AS SELECT zeroblob(${PROBE_BYTES}); DROP TABLE probe`);
  }

  searchIndex(): SearchIndex {
    return searchIndex(this);
  }

  upkeep(): Upkeep {
    return fileUpkeep(this);
  }

  /** If the disk is full, `work` runs again with the reserve's space. */
  deleting<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (!this.reserve || !isDiskProblem(error)) throw error;
    }
    return this.reserve.lend(() => {
      this.emptyLog();
      const value = work();
      this.emptyLog();
      return value;
    });
  }

  /** Gives false at once while another connection is in the middle of a read. */
  emptyLog(): boolean {
    const [timeoutMs] = this.pragma("busy_timeout");
    this.pragma("busy_timeout = 0");
    try {
      this.pragma("wal_checkpoint(PASSIVE)");
      this.reserve?.recount();
      this.#committedPages = undefined;
      const state = this.prepare("PRAGMA wal_checkpoint(NOOP)").get();
      // Were the reader to finish just now, the rest would be checkpointed without being wiped.
      if (state?.checkpointed !== state?.log) return false;
      this.prepareToWrite();
      return this.pragma("wal_checkpoint(TRUNCATE)")[0] === 0;
    } finally {
      this.pragma(`busy_timeout = ${timeoutMs}`);
    }
  }

  /** It stays open until the connection closes: closing any handle drops SQLite's POSIX locks. */
  get file(): Deno.FsFile {
    this.#file ??= Deno.openSync(this.path, { read: true, write: true });
    if (this.#file.statSync().ino === this.#inode) return this.#file;
    throw new RaylineError({ ...DAMAGED, message: `${this.path} was replaced while in use` });
  }

  override close(): void {
    try {
      // Closing checkpoints the log and deletes it, so its pages are wiped first.
      if (this.keepsWiped && statIfThere(this.path)?.ino === this.#inode) this.emptyLog();
    } catch {
      // A log that cannot be checkpointed stays, for the next connection.
    }
    super.close();
    this.#file?.close();
  }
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

function storeEmptied(path: string): RaylineError {
  return new RaylineError({ ...DAMAGED, message: `The store ${path} was cut to zero bytes` });
}

function storeDeleted(path: string): RaylineError {
  return new RaylineError({
    code: "store_deleted",
    message: `The store ${path} was deleted or moved while in use, so nothing more can be saved`,
    hint: "If the project was moved, go on from its new folder. " +
      "If a step runs git clean -fdx, add -e .raymond to it",
  });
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

const LOCKED = { code: "store_busy", hint: "Close the program that holds it open" } as const;
const DISK = { code: "unavailable", hint: DISK_HINT } as const;
const DAMAGED = { code: "unavailable", hint: "Restore it from a backup, or move it away" } as const;

// By SQLite's own wording, since Deno leaves the result code off some errors.
const PROBLEMS = [
  [/^database is locked/, LOCKED],
  [/^(database or disk is full|disk I\/O error|unable to open|attempt to write a readonly)/, DISK],
  [/^(database disk image is malformed|file is not a database)/, DAMAGED],
] as const;

function storeProblem(error: unknown, path: string): RaylineError | undefined {
  if (!(error instanceof Error && "code" in error && error.code === "ERR_SQLITE_ERROR")) return;
  const [, problem] = PROBLEMS.find(([wording]) => wording.test(error.message)) ?? [];
  const message = `Cannot use the store ${path}: ${error.message}`;
  return problem && new RaylineError({ ...problem, message });
}

function isDiskProblem(error: unknown): boolean {
  const problem = storeProblem(error, "") ?? error;
  return problem instanceof RaylineError && problem.hint === DISK_HINT;
}

export class OlderFormatError extends RaylineError {
  constructor(path: string, found: number, known: number) {
    super({
      code: "unavailable",
      message: `${path} was written by an older ray (format ${found}; this one writes ${known})`,
      hint: "To upgrade it, stop the older ray, then run ray serve for the daemon's stores, " +
        "or ray --list for the command line's",
    });
  }
}

function fromNewerVersion(path: string, found: number, known: number): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `${path} was written by a newer ray (format ${found}; this one reads up to ${known})`,
    hint: "Upgrade ray. The store was left untouched",
  });
}

function notSetUp(path: string): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `${path} holds no tables`,
    hint: "Restore it from a backup, or move it away",
  });
}
