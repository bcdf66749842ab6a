// The rows of the journal's list, of which only those that are looked at are fetched.

import type { RunEvent, RunEventPage } from "../../protocol/replies/runs.ts";
import { get, path } from "../api/client.ts";

const PAGE_ROWS = 200;
const MAX_HELD_ROWS = 5000;
const PREVIEW_BYTES = 400;

export interface JournalRows {
  /** By their index in the list. Without a search that is their `seq`. */
  byIndex: Map<number, RunEvent>;
  /** Whether a search has matches past these. */
  hasMore: boolean;
}

export function readEvents(runId: string, query: Record<string, unknown>): Promise<RunEventPage> {
  return get(path`/v1/api/runs/${runId}/journal`, query);
}

export async function fillView(
  runId: string,
  rows: JournalRows,
  { first, end }: { first: number; end: number },
): Promise<JournalRows> {
  let missing = first;
  while (missing < end && rows.byIndex.has(missing)) missing++;
  if (missing >= end) return rows;
  // If the rows just before are not loaded, the user is scrolling up or has jumped.
  const from = rows.byIndex.has(missing - 1) ? missing : Math.max(0, missing - PAGE_ROWS / 2);
  const limit = Math.max(PAGE_ROWS, end - from);
  const { events } = await readEvents(runId, {
    after: from - 1,
    limit,
    preview_bytes: PREVIEW_BYTES,
  });
  const kept = [...rows.byIndex]
    .filter(([index]) => rows.byIndex.size < MAX_HELD_ROWS || (index >= first && index < end));
  return {
    byIndex: new Map([...kept, ...events.map((event) => [event.seq, event] as const)]),
    hasMore: false,
  };
}

export async function findMore(
  runId: string,
  { byIndex }: JournalRows,
  q: string,
): Promise<JournalRows> {
  const after = byIndex.get(byIndex.size - 1)?.seq;
  const page = await readEvents(runId, {
    q,
    after,
    limit: PAGE_ROWS,
    preview_bytes: PREVIEW_BYTES,
  });
  return {
    byIndex: new Map([...byIndex.values(), ...page.events].entries()),
    hasMore: page.has_more,
  };
}

/** As JSON lines. */
export async function wholeJournal(runId: string): Promise<Blob> {
  const parts: Blob[] = [];
  for (let after: number | undefined = -1; after !== undefined;) {
    const { events, has_more: hasMore }: RunEventPage = await get(
      path`/v1/api/runs/${runId}/events`,
      {
        after,
        limit: 1000,
      },
    );
    parts.push(new Blob(events.map((event) => `${JSON.stringify(event)}\n`)));
    after = hasMore ? events.at(-1)?.seq : undefined;
  }
  return new Blob(parts);
}
