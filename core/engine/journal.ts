import { MiB } from "../limits.ts";
import type { Entry, NewEntry } from "../store/journal.ts";
import type { Store } from "../store/store.ts";
import type { Engine, Tx } from "./engine.ts";

const FOLLOW_PAGE_ROWS = 200;

export function record(tx: Tx, runId: string, { kind, payload }: NewEntry): void {
  tx.store.journal.append.run({ runId, kind, payload, nowMs: tx.nowMs });
  tx.recorded.push({ runId, kind, payload });
  tx.announce(`journal:${runId}`);
}

export function readJournal(
  store: Store,
  runId: string,
  after: number,
  limit: number,
  maxBytes = MiB,
): Entry[] {
  return store.journal.page.all({ runId, after, limit, maxBytes });
}

/**
 * The journal past `after`, page by page and then live, until the run has ended or `signal`
 * aborts. Each page is read when it is asked for, so a slow reader loses nothing and holds nothing.
 */
export async function* followJournal(
  { store, topics }: Engine,
  runId: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<Entry[]> {
  while (true) {
    const page = readJournal(store, runId, after, FOLLOW_PAGE_ROWS);
    const last = page.at(-1);
    if (last) {
      after = last.seq;
      yield page;
    } else if (signal.aborted || store.runs.statusOf.get({ id: runId })?.status !== "running") {
      return;
    } else await topics.next(`journal:${runId}`, signal);
  }
}
