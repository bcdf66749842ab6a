// A store as a file: checking it, copying it, and ridding it of what was deleted.

import { backup } from "node:sqlite";
import { yieldToEventLoop } from "../../event_loop.ts";
import { statIfThere } from "../../files.ts";
import type { Database } from "../database.ts";
import { wipeGaps } from "./page_gaps.ts";

const PAGES_FREED_AT_ONCE = 256;
const MAX_PROBLEMS = 3;
const MAX_LOCK_RACES = 20;

export type FileUpkeep = ReturnType<typeof fileUpkeep>;

export function fileUpkeep(db: Database) {
  const pragma = (text: string): unknown[] =>
    db.prepare(`PRAGMA ${text}`).all().map((row) => Object.values(row)[0]);

  /** Fails while another process is in the middle of a read. */
  function emptyLog(): boolean {
    return pragma("wal_checkpoint(TRUNCATE)")[0] === 0;
  }

  /** With an empty log and the write lock, the file is the whole database and nobody changes it. */
  function holdingStill<T>(work: () => T): T | undefined {
    for (let races = 0; races < MAX_LOCK_RACES && emptyLog(); races++) {
      db.exec("BEGIN IMMEDIATE");
      try {
        if (!statIfThere(`${db.path}-wal`)?.size) return work();
      } finally {
        db.exec("ROLLBACK");
        // A cached page would bring back what was wiped.
        pragma("shrink_memory");
      }
    }
  }

  async function shrink(signal: AbortSignal): Promise<void> {
    for (let free = Number(pragma("freelist_count")); free > 0; free -= PAGES_FREED_AT_ONCE) {
      pragma(`incremental_vacuum(${PAGES_FREED_AT_ONCE})`);
      await yieldToEventLoop();
      signal.throwIfAborted();
    }
  }

  return {
    formatVersion: (): number => Number(pragma("user_version")),

    damage: (): string[] =>
      pragma(`quick_check(${MAX_PROBLEMS})`).map(String).filter((line) => line !== "ok"),

    /** In one step, since a copy in several starts over at every commit. */
    async copyTo(path: string): Promise<void> {
      Deno.openSync(path, { createNew: true, write: true, mode: 0o600 }).close();
      await backup(db, path, { rate: -1 });
    },

    /**
     * Gives the free pages back and wipes what is left of deleted rows, a slice in each turn of the
     * event loop. Resolves with false if a reader in another process kept it from finishing.
     */
    async compact(signal: AbortSignal): Promise<boolean> {
      await shrink(signal);
      for (let slice = 0;; slice++) {
        const hasMore = holdingStill(() => wipeGaps(db.file, slice));
        if (hasMore === undefined) return false;
        if (!hasMore) break;
        await yieldToEventLoop();
        signal.throwIfAborted();
      }
      // Not in the background: a handle that closed late would drop a new connection's locks.
      db.file.syncDataSync();
      return true;
    },
  };
}
