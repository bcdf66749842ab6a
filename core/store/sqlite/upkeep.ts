// A store as a file: checking it, and ridding it of what was deleted.

import { sleep, systemClock } from "../../base/clock.ts";
import { yieldToEventLoop } from "../../base/event_loop.ts";
import type { Upkeep } from "../database.ts";
import type { SqliteDatabase } from "./database.ts";

const PAGES_FREED_AT_ONCE = 256;
const PAGES_WIPED_AT_ONCE = 512;
const MAX_PROBLEMS = 3;
/** How long another connection's read is waited for, with the event loop left free. */
const READER_WAITS = 25;
const READER_WAIT_MS = 10;

export function fileUpkeep(db: SqliteDatabase): Upkeep {
  const pragma = (text: string) => db.pragma(text);
  const freeCache = (): void => void pragma("shrink_memory");

  /** Empties the log and does `work`, as soon as both succeed in one turn of the event loop. */
  async function withEmptyLog(signal: AbortSignal, work = () => true): Promise<boolean> {
    for (let waits = 0; waits < READER_WAITS; waits++) {
      const isDone = db.deleting(() => db.emptyLog()) && work();
      // A cached page would bring back what was wiped.
      freeCache();
      if (isDone) return true;
      await sleep(systemClock, READER_WAIT_MS);
      signal.throwIfAborted();
    }
    return false;
  }

  function write(work: () => unknown): void {
    db.deleting(() => {
      db.prepareToWrite();
      work();
    });
  }

  async function shrink(signal: AbortSignal): Promise<void> {
    for (let free = Number(pragma("freelist_count")); free > 0; free -= PAGES_FREED_AT_ONCE) {
      write(() => pragma(`incremental_vacuum(${PAGES_FREED_AT_ONCE})`));
      await yieldToEventLoop();
      signal.throwIfAborted();
    }
  }

  /** For a file whose pages have not all been wiped on their way into it. */
  async function wipeWholeFile(signal: AbortSignal): Promise<boolean> {
    for (let first = 1; first <= Number(pragma("page_count")); first += PAGES_WIPED_AT_ONCE) {
      const pages = Array.from({ length: PAGES_WIPED_AT_ONCE }, (_, index) => first + index);
      if (!await withEmptyLog(signal, () => db.wiper.wipe(pages, { syncs: true }))) return false;
      await yieldToEventLoop();
      signal.throwIfAborted();
    }
    write(() => db.wiper.isAllWiped = db.keepsWiped);
    return true;
  }

  return {
    name: db.name,
    formatVersion: (): number => Number(pragma("user_version")),
    sizeBytes: (): number => Deno.statSync(db.path).size,

    damage: (): string[] =>
      pragma(`quick_check(${MAX_PROBLEMS})`).map(String).filter((line) => line !== "ok"),

    isAllWiped: (): boolean => db.wiper.isAllWiped,

    freeCache,

    /**
     * Gives the free pages back and wipes what is left of deleted rows, a slice in each turn of the
     * event loop. Resolves with false if a reader in another process kept it from finishing.
     */
    async compact(signal: AbortSignal): Promise<boolean> {
      await shrink(signal);
      if (!await withEmptyLog(signal)) return false;
      if (!(db.keepsWiped && db.wiper.isAllWiped) && !await wipeWholeFile(signal)) return false;
      // Not in the background: a handle that closed late would drop a new connection's locks.
      db.file.syncDataSync();
      return true;
    },
  };
}
