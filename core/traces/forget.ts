import { yieldToEventLoop } from "../base/event_loop.ts";
import type { Store } from "../store/store.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { TraceKey } from "../store/traces/traces.ts";
import type { Words } from "../store/traces/words.ts";
import type { Pipeline } from "./pipeline.ts";
import { wordsOf } from "./span_words.ts";

const PAGE_ROWS = 200;
/** Taking words out of the index for good is slow, so a slice is measured in their characters. */
const SLICE_CHARS = 8192;
const CHARS_PER_ROW = 64;

export interface Forgotten {
  traces: number;
  spans: number;
  scores: number;
}

type Kept = Pick<Pipeline, "keeper">;

export function forgetTraces(pipeline: Pipeline, project: string, traceIds: string[]) {
  for (const traceId of traceIds) pipeline.bar(project, traceId);
  return forgetting(pipeline, project, (eraser) => eraser.traces(traceIds));
}

export function forgetUser(pipeline: Pipeline, project: string, plainUserId: string) {
  const { keeper } = pipeline;
  return forgetting(pipeline, project, async (eraser) => {
    for (const userId of keeper.read((store) => pipeline.spellingsOfUser(store, plainUserId))) {
      const user = { project, userId, limit: PAGE_ROWS };
      for (let page; (page = keeper.read(({ traces }) => traces.ofUser.all(user))).length > 0;) {
        await eraser.traces(page.map(({ traceId }) => traceId));
      }
      await eraser.scores(({ scores }) => scores.deleteOfUser.count(user));
    }
  });
}

/** Spares the traces of the live runs in `runs`. */
export function forgetOlder(
  pipeline: Kept,
  runs: Store | undefined,
  project: string,
  cutoffMs: number,
) {
  const cutoffUs = cutoffMs * 1000;
  return forgetting(pipeline, project, async (eraser) => {
    let after: { startUs: number; id: number } | undefined = { startUs: -1, id: 0 };
    while (after) {
      const request = { ...after, project, cutoffUs, limit: PAGE_ROWS };
      const page = pipeline.keeper.read(({ traces }) => traces.startedBefore.all(request));
      const expired = page.filter(({ latestUs, traceId }) =>
        latestUs < cutoffUs && !runs?.outbox.liveRunOfTrace.get({ traceId })
      );
      await eraser.traces(expired.map(({ traceId }) => traceId));
      await yieldToEventLoop();
      after = page.at(-1) as typeof after;
    }
    await eraser.scores(({ scores }) =>
      scores.deleteOrphansBefore.count({ project, cutoffMs, limit: PAGE_ROWS })
    );
  });
}

async function forgetting(
  pipeline: Kept,
  project: string,
  work: (eraser: Eraser) => Promise<void>,
): Promise<Forgotten> {
  const eraser = new Eraser(pipeline, project);
  await work(eraser);
  return eraser.counts;
}

class Eraser {
  counts: Forgotten = { traces: 0, spans: 0, scores: 0 };
  readonly #pipeline: Kept;
  readonly #project: string;
  #charsLeft = 0;

  constructor(pipeline: Kept, project: string) {
    this.#pipeline = pipeline;
    this.#project = project;
  }

  async traces(traceIds: string[]): Promise<void> {
    const project = this.#project;
    for (let next = 0; next < traceIds.length; await yieldToEventLoop()) {
      const before = { next, counts: this.counts };
      this.#pipeline.keeper.commitDeletion((store) => {
        // On a full disk this is undone, and runs again.
        next = before.next;
        this.counts = { ...before.counts };
        this.#charsLeft = SLICE_CHARS;
        while (next < traceIds.length && this.#charsLeft > 0) {
          if (this.#eraseSome(store, { project, traceId: traceIds[next]! })) next++;
        }
      });
    }
  }

  async scores(deleteSome: (store: TraceStore) => number): Promise<void> {
    for (
      let count;
      (count = this.#pipeline.keeper.commitDeletion(deleteSome)) > 0;
      await yieldToEventLoop()
    ) {
      this.counts.scores += count;
    }
  }

  /** Tells whether the trace is gone. Its own row goes last, so an erasure cut short can go on. */
  #eraseSome(store: TraceStore, key: TraceKey): boolean {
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
