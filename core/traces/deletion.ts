// Deletes traces in slices, with their spans, scores, indexed words and place in the forward queue.
// Delete a trace's runs first: their journal is the outbox, which would write the spans again.

import { yieldToEventLoop } from "../base/event_loop.ts";
import type { Store } from "../store/store.ts";
import { wordsOf } from "../store/traces/span_text.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { TraceKey } from "../store/traces/traces.ts";
import type { Words } from "../store/traces/words.ts";
import type { Pipeline } from "./pipeline.ts";
import type { TraceDatabase } from "./trace_database.ts";

const PAGE_ROWS = 200;
/** Removing words from the search index is slow, so a slice is measured in their characters. */
const SLICE_CHARS = 8192;
const CHARS_PER_ROW = 64;

export interface DeletedCounts {
  traces: number;
  spans: number;
  scores: number;
}

export interface DeletionScope {
  project: string;
  /** Stops the work between two slices. */
  signal?: AbortSignal;
}

/** For the traces of deleted runs. Spans that a worker still sends for them are dropped. */
export async function deleteTraces(pipeline: Pipeline, scope: DeletionScope, traceIds: string[]) {
  for (const traceId of traceIds) pipeline.markDeleted(scope.project, traceId);
  const deleter = new TraceDeleter(pipeline.db, scope);
  await deleter.traces(traceIds);
  return deleter.counts;
}

/** Every trace that has a span of this user, and the user's other scores. */
export async function deleteUserTraces(
  pipeline: Pipeline,
  scope: DeletionScope,
  plainUserId: string,
) {
  const { db } = pipeline;
  const deleter = new TraceDeleter(db, scope);
  for (const userId of await db.read((store) => pipeline.storedIdsOfUser(store, plainUserId))) {
    const user = { project: scope.project, userId, limit: PAGE_ROWS };
    for (let page; (page = await db.read(({ traces }) => traces.ofUser.all(user))).length > 0;) {
      await deleter.traces(page.map(({ traceId }) => traceId));
    }
    await deleter.scores(({ scores }) => scores.deleteOfUser.count(user));
  }
  return deleter.counts;
}

/** Traces whose last span is older than the cutoff, except those of the live runs in `runs`. */
export async function deleteOldTraces(
  db: TraceDatabase,
  runs: Store | undefined,
  scope: DeletionScope,
  cutoffMs: number,
) {
  const { project } = scope;
  const cutoffUs = cutoffMs * 1000;
  const deleter = new TraceDeleter(db, scope);
  let after: { startUs: number; id: number } | undefined = { startUs: -1, id: 0 };
  while (after) {
    const request = { ...after, project, cutoffUs, limit: PAGE_ROWS };
    const page = await db.read(({ traces }) => traces.startedBefore.all(request));
    const expired = page.filter(({ latestUs, traceId }) =>
      latestUs < cutoffUs && !runs?.outbox.liveRunOfTrace.get({ traceId })
    );
    await deleter.traces(expired.map(({ traceId }) => traceId));
    await deleter.yield();
    after = page.at(-1) as typeof after;
  }
  await deleter.scores(({ scores }) =>
    scores.deleteOrphansBefore.count({ project, cutoffMs, limit: PAGE_ROWS })
  );
  return deleter.counts;
}

class TraceDeleter {
  counts: DeletedCounts = { traces: 0, spans: 0, scores: 0 };
  readonly #db: TraceDatabase;
  readonly #scope: DeletionScope;
  #charsLeft = 0;

  constructor(db: TraceDatabase, scope: DeletionScope) {
    this.#db = db;
    this.#scope = scope;
  }

  async yield(): Promise<void> {
    await yieldToEventLoop();
    this.#scope.signal?.throwIfAborted();
  }

  async traces(traceIds: string[]): Promise<void> {
    const { project } = this.#scope;
    for (let next = 0; next < traceIds.length; await this.yield()) {
      const before = { next, counts: this.counts };
      await this.#db.commitDeletion((store) => {
        // On a full disk this is undone, and runs again.
        next = before.next;
        this.counts = { ...before.counts };
        this.#charsLeft = SLICE_CHARS;
        while (next < traceIds.length && this.#charsLeft > 0) {
          if (this.#deletePart(store, { project, traceId: traceIds[next]! })) next++;
        }
      });
    }
  }

  async scores(deleteSome: (store: TraceStore) => number): Promise<void> {
    for (let count; (count = await this.#db.commitDeletion(deleteSome)) > 0; await this.yield()) {
      this.counts.scores += count;
    }
  }

  /** Returns true once the trace is gone. Its row goes last, so an interrupted deletion can resume. */
  #deletePart(store: TraceStore, key: TraceKey): boolean {
    const scores = store.scores.deleteOfTrace.count({ ...key, limit: PAGE_ROWS });
    this.counts.scores += scores;
    this.#charsLeft -= (scores + 1) * CHARS_PER_ROW;
    if (scores === PAGE_ROWS) return false;
    const trace = store.traces.find.get(key);
    if (!trace) return true;
    while (this.#charsLeft > 0) {
      const queued = store.words.takeQueued.get();
      if (queued) {
        this.#removeWords(store, queued);
        continue;
      }
      const span = store.spans.first.get({ trace: trace.id });
      if (!span) {
        this.counts.traces += store.traces.delete.count(trace);
        return true;
      }
      for (const [part, text] of wordsOf(key.traceId, span).entries()) {
        const words = { span: span.id, part, text };
        if (this.#charsLeft > 0) this.#removeWords(store, words);
        else if (text !== "") store.words.queueRemoval.run(words);
      }
      store.forwardQueue.deleteOfSpan.run({ span: span.id });
      this.counts.spans += store.spans.delete.count(span);
    }
    return false;
  }

  #removeWords(store: TraceStore, words: Words): void {
    if (words.text !== "") store.words.remove.run(words);
    this.#charsLeft -= words.text.length + CHARS_PER_ROW;
  }
}
