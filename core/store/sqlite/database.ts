import { DatabaseSync } from "node:sqlite";
import type { RaylineError } from "../../base/errors.ts";
import { statIfThere } from "../../base/files.ts";
import { KiB } from "../../base/limits.ts";
import type { Database, Upkeep } from "../database.ts";
import type { Query } from "../query.ts";
import type { SearchIndex } from "../traces/words.ts";
import { DiskReserve } from "./disk_reserve.ts";
import {
  isDiskProblem,
  storeDeleted,
  storeEmptied,
  storeProblem,
  storeReplaced,
} from "./errors.ts";
import { query, scan } from "./query.ts";
import { searchIndex } from "./search_index.ts";
import { fileUpkeep } from "./upkeep.ts";
import { Wiper } from "./wiper.ts";

/** More than the start of a run writes, unless its input is large. */
const PROBE_BYTES = 256 * KiB;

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
  /** Whether no work has been kept since `beginWrite`. */
  #isUntouched = false;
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
    this.#isUntouched = true;
    this.#committedPages ??= this.#pageCount.one().pageCount;
  }

  /** A savepoint copies each page that changes. The first work needs none: all can be undone. */
  inSavepoint<T>(work: () => T): T {
    const isFirst = this.#isUntouched;
    this.#isUntouched = false;
    if (!isFirst) this.#savepoint.run();
    try {
      const value = work();
      if (!isFirst) this.#release.run();
      return value;
    } catch (error) {
      // On such trouble SQLite may already have undone the whole transaction.
      if (this.problemOf(error)) throw error;
      if (isFirst) {
        this.rollback();
        this.beginWrite();
      } else {
        this.#undo.run();
        this.#release.run();
      }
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
    throw storeReplaced(this.path);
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
