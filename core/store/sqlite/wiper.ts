// Keeps the gaps of a store's pages (see page_gaps.ts) wiped, so that an erasure need not read the
// whole file.
//
// A page reaches the file only by a checkpoint, and the log names those pages until the next write
// starts it over. So the store's sole writer wipes them just before that write. A flag in the
// file's header says that this has held for every page.

import type { SqliteDatabase } from "./database.ts";
import type { Query } from "../query.ts";
import { type LogMark, pagesInLog, wipeGaps } from "./page_gaps.ts";

/** "RAYW", as the header's application id. */
const ALL_WIPED = 0x52415957;

export class Wiper {
  readonly #db: SqliteDatabase;
  readonly #logState: Query<void, { log: number; checkpointed: number }>;
  #wiped: LogMark | undefined;

  constructor(db: SqliteDatabase) {
    this.#db = db;
    this.#logState = db.query("PRAGMA wal_checkpoint(NOOP)");
  }

  get isAllWiped(): boolean {
    return this.#db.pragma("application_id")[0] === ALL_WIPED;
  }

  set isAllWiped(isWiped: boolean) {
    if (this.isAllWiped !== isWiped) this.#db.pragma(`application_id = ${isWiped ? ALL_WIPED : 0}`);
  }

  /** Call outside a transaction, before anything that may start the log over. */
  wipeCheckpointed(): void {
    const { log, checkpointed } = this.#logState.one();
    if (log <= 0 || checkpointed < log) return;
    try {
      const { pages, mark } = pagesInLog(`${this.#db.path}-wal`, log, this.#wiped);
      if (pages.length > 0 && !this.wipe(pages)) this.isAllWiped = false;
      this.#wiped = mark;
    } catch (error) {
      // SQLite's trouble fails the write, which leaves the log as it is. Ours, such as having no
      // file descriptor left, need not: the next compaction then reads the whole file.
      if ((error as { code?: string }).code === "ERR_SQLITE_ERROR") throw error;
      this.isAllWiped = false;
    }
  }

  /** Gives false, and does nothing, unless the file is the whole database and can be held still. */
  wipe(pages: Iterable<number>, { syncs = false } = {}): boolean {
    const db = this.#db;
    const [versionBefore] = db.pragma("data_version");
    const { log, checkpointed } = this.#logState.one();
    if (checkpointed < log) return false;
    db.exec("BEGIN IMMEDIATE");
    try {
      if (db.pragma("data_version")[0] !== versionBefore) return false;
      if (wipeGaps(db.file, pages) && syncs) db.file.syncDataSync();
      return true;
    } finally {
      db.exec("ROLLBACK");
    }
  }
}
