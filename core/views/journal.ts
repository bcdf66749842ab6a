import { yieldToEventLoop } from "../base/event_loop.ts";
import type { JournalFilter } from "../store/console.ts";
import type { Entry } from "../store/journal.ts";
import type { Store } from "../store/store.ts";
import type { Range } from "../store/timeline.ts";

const ROWS_PER_SLICE = 2000;

/** Matching rows from one end of the range. They may be far apart, so it is read in slices. */
export async function searchJournal(
  store: Store,
  filter: JournalFilter,
  { after, before, limit }: Range,
  from: "first" | "last",
): Promise<Entry[]> {
  const { firstEntries, lastEntries } = store.console;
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
