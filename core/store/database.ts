import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { RaylineError } from "../errors.ts";
import { checkUnused, copyAside, formatOf, migrate, type Migration } from "./migrate.ts";

export interface DatabaseOptions {
  /** For a look at a store that another process owns. One in an older format is still upgraded. */
  readOnly?: boolean;
  /** The file is a copy of a backup, so it need not be copied aside before an upgrade. */
  isCopy?: boolean;
  /** How long a write waits, blocking, for another process's. */
  busyTimeoutMs?: number;
}

export class Database extends DatabaseSync {
  readonly #inode: number | null;
  #file: Deno.FsFile | undefined;

  constructor(path: string, options: { readOnly: boolean }) {
    super(path, options);
    this.#inode = Deno.statSync(path).ino;
  }

  get path(): string {
    return String(this.prepare("PRAGMA database_list").get()?.file);
  }

  /** It stays open until the connection closes: closing any handle drops SQLite's POSIX locks. */
  get file(): Deno.FsFile {
    this.#file ??= Deno.openSync(this.path, { read: true, write: true });
    if (this.#file.statSync().ino === this.#inode) return this.#file;
    throw new RaylineError({ ...DAMAGED, message: `${this.path} was replaced while in use` });
  }

  override close(): void {
    super.close();
    this.#file?.close();
  }
}

/** Opens a private, durable SQLite file and brings it to the last of `migrations`. */
export function openDatabase(
  path: string,
  migrations: readonly Migration[],
  { readOnly = false, isCopy = false, busyTimeoutMs = 30_000 }: DatabaseOptions,
): Database {
  if (!readOnly) Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // Processes that start together take turns: SQLite does not queue a switch to WAL, and nobody
  // may open a store in the middle of its upgrade.
  using folder = Deno.openSync(dirname(path));
  folder.lockSync(true);
  if (!readOnly) createPrivately(path);

  const connect = (readOnly: boolean): Database => {
    const db = new Database(path, { readOnly });
    db.exec(`PRAGMA busy_timeout = ${busyTimeoutMs}`);
    return db;
  };
  let db = connect(readOnly);
  try {
    const format = formatOf(db);
    if (format > migrations.length) throw fromNewerVersion(path, format, migrations.length);
    if (format === 0 && readOnly) throw notSetUp(path);
    if (format > 0 && format < migrations.length) {
      db.close();
      checkUnused(path);
      if (!isCopy) copyAside(path);
      db = connect(false);
    } else if (readOnly) return db;
    configure(db);
    migrate(db, migrations);
    return db;
  } catch (error) {
    if (db.isOpen) db.close();
    throw storeProblem(error, path) ?? error;
  }
}

function createPrivately(path: string): void {
  try {
    Deno.openSync(path, { createNew: true, write: true, mode: 0o600 }).close();
  } catch (error) {
    if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
  }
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
const DISK = { code: "unavailable", hint: "Check the disk's free space and permissions" } as const;
const DAMAGED = { code: "unavailable", hint: "Restore it from a backup, or move it away" } as const;

// By SQLite's own wording, since Deno leaves the result code off some errors.
const PROBLEMS = [
  [/^database is locked/, LOCKED],
  [/^(database or disk is full|disk I\/O error|unable to open|attempt to write a readonly)/, DISK],
  [/^(database disk image is malformed|file is not a database)/, DAMAGED],
] as const;

/** The error for a person, if `error` is the store's trouble and not one statement's. */
export function storeProblem(error: unknown, path: string): RaylineError | undefined {
  if (!(error instanceof Error && "code" in error && error.code === "ERR_SQLITE_ERROR")) return;
  const [, problem] = PROBLEMS.find(([wording]) => wording.test(error.message)) ?? [];
  const message = `Cannot use the store ${path}: ${error.message}`;
  return problem && new RaylineError({ ...problem, message });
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
