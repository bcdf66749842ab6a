import { MiB } from "../base/limits.ts";
import type { Entry, NewEntry } from "../store/journal.ts";
import type { Store } from "../store/store.ts";
import type { Engine, Tx } from "./engine.ts";

const FOLLOW_PAGE_ROWS = 200;

export function record(tx: Tx, runId: string, { kind, payload }: NewEntry): void {
  tx.store.journal.append.run({ runId, kind, payload, nowMs: tx.nowMs });
  if (tx.recorded.at(-1)?.runId !== runId) tx.announce(`journal:${runId}`);
  tx.recorded.push({ runId, kind, payload, by: tx.by });
}

/** The `seq` of the run's next row. */
export function nextSeq(store: Store, runId: string): number {
  return store.journal.last.one({ runId }).seq + 1;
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

export function nextPage(
  store: Store,
  runId: string,
  after: number,
): { entries: Entry[]; lastSeq: number } | undefined {
  const entries = readJournal(store, runId, after, FOLLOW_PAGE_ROWS);
  return entries.length === 0 ? undefined : { entries, lastSeq: after + entries.length };
}

export async function* followJournal(
  engine: Engine,
  runId: string,
  after: number,
  signal: AbortSignal,
  pace?: () => Promise<void>,
): AsyncGenerator<Entry[]> {
  const read = (seq: number) => nextPage(engine.store, runId, seq);
  const pages = follow(engine, runId, after, signal, read, pace);
  for await (const { entries } of pages) yield entries;
}

/**
 * The journal past `after`, page by page and then live, until the run has ended or `signal`
 * aborts. Each page is read when it is asked for, so a slow reader loses nothing and holds nothing.
 * `pace` may delay a read, so that more rows come in one page.
 */
export async function* follow<Page extends { lastSeq: number }>(
  { store, topics }: Engine,
  runId: string,
  after: number,
  signal: AbortSignal,
  read: (after: number) => Page | undefined,
  pace?: () => Promise<void> | undefined,
): AsyncGenerator<Page> {
  while (true) {
    // Stop at the current end. Otherwise a busy run would keep this loop from ever calling `pace`.
    const { seq: endSeq } = store.journal.last.one({ runId });
    for (let page; after < endSeq && (page = read(after)); after = page.lastSeq) yield page;
    if (after >= store.journal.last.one({ runId }).seq) {
      if (signal.aborted || store.runs.byId.get({ id: runId })?.status !== "running") return;
      await topics.next(`journal:${runId}`, signal);
    }
    await pace?.();
  }
}
