import type * as Reply from "../../protocol/replies/mod.ts";
import type { RunEvent } from "../../protocol/replies/runs.ts";
import { BoundedCache } from "../base/bounded_cache.ts";
import { sleep, systemClock } from "../base/clock.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { MAX_BODY_BYTES, MiB } from "../base/limits.ts";
import type { Core } from "../core.ts";
import { follow, nextPage, readJournal } from "../engine/journal.ts";
import type { Entry } from "../store/journal.ts";
import type { Store } from "../store/store.ts";
import type { Range } from "../store/timeline.ts";
import type { JournalFilter } from "../store/views.ts";
import { type RangeQuery, readRange } from "./pages.ts";
import { entryToWire } from "./wire.ts";

const ROWS_PER_SLICE = 2000;
/** Up to this many followers get every commit at once. More are throttled, so that runs go on. */
const UNTHROTTLED_FOLLOWERS = 8;
const LONGEST_PAUSE_MS = 500;

/** What a daemon's journal streams share, so that each page is read once for all of them. */
export interface JournalFollowers {
  /** A journal only grows, so a page is never stale. */
  pages: BoundedCache<{ events: RunEvent[]; lastSeq: number } | undefined>;
  count: number;
  pause?: Promise<void>;
}

export function createFollowers(): JournalFollowers {
  return { pages: new BoundedCache(MiB), count: 0 };
}

/** The events past `after`, until the run ends. Followers at the same place get the same array. */
export async function* followEvents(
  { runtime: { engine }, followers }: Core,
  runId: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<RunEvent[]> {
  const read = (seq: number) =>
    followers.pages.get(`${seq} ${runId}`, (weigh) => {
      const page = nextPage(engine.store, runId, seq);
      const events = page?.entries.map((entry) => entryToWire(runId, entry)) ?? [];
      weigh(JSON.stringify(events).length + 200);
      return page && { events, lastSeq: page.lastSeq };
    });
  followers.count++;
  try {
    const pages = follow(engine, runId, after, signal, read, () => throttle(followers));
    for await (const { events } of pages) yield events;
  } finally {
    followers.count--;
  }
}

/** Followers wake together, so they share pages. This limits load, so it uses the real clock. */
function throttle(followers: JournalFollowers): Promise<void> | undefined {
  if (followers.count <= UNTHROTTLED_FOLLOWERS) return undefined;
  return followers.pause ??= sleep(systemClock, Math.min(followers.count, LONGEST_PAUSE_MS))
    .then(() => followers.pause = undefined);
}

export async function readEventPage(
  { store }: Core,
  runId: string,
  after: number,
  limit: number,
): Promise<Reply.RunEventPage> {
  const page = readJournal(store, runId, after, limit, MAX_BODY_BYTES / 4);
  const hasMore = (page.at(-1)?.seq ?? after) < store.journal.last.one({ runId }).seq;
  return { events: page.map((entry) => entryToWire(runId, entry)), has_more: hasMore };
}

export async function searchEvents(
  { store }: Core,
  filter: JournalFilter,
  query: RangeQuery,
): Promise<Reply.RunEventPage> {
  const { rows, hasMore } = await readRange(
    query,
    (range, from) => searchJournal(store, filter, range, from),
  );
  return { events: rows.map((entry) => entryToWire(filter.runId, entry)), has_more: hasMore };
}

/** Matching rows from one end of the range. They may be far apart, so it is read in slices. */
async function searchJournal(
  store: Store,
  filter: JournalFilter,
  { after, before, limit }: Range,
  from: "first" | "last",
): Promise<Entry[]> {
  const { firstEntries, lastEntries } = store.views;
  const found: Entry[] = [];
  before = Math.min(before, store.journal.last.one(filter).seq + 1);
  while (true) {
    const slice = from === "first"
      ? { after, before: Math.min(before, after + 1 + ROWS_PER_SLICE) }
      : { after: Math.max(after, before - 1 - ROWS_PER_SLICE), before };
    const entries = from === "first" ? firstEntries : lastEntries;
    found.push(...entries.all({ ...filter, ...slice, limit: limit - found.length }));
    if (from === "first") after = slice.before - 1;
    else before = slice.after + 1;
    if (found.length === limit || before - after <= 1) return found;
    await yieldToEventLoop();
  }
}
