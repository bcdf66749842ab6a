// Streams of a run's journal. However many there are, each page is read and rendered once.

import { BoundedCache } from "../../core/base/bounded_cache.ts";
import { sleep, systemClock } from "../../core/base/clock.ts";
import type { Engine } from "../../core/engine/engine.ts";
import { follow, nextPage } from "../../core/engine/journal.ts";
import { MiB } from "../../core/base/limits.ts";
import type { Entry } from "../../core/store/journal.ts";
import type { Streams } from "./streams.ts";

/** Up to this many streams get every commit at once. More take turns with the runs that they watch. */
const UNPACED_STREAMS = 8;
const LONGEST_PAUSE_MS = 500;

export interface JournalFormat {
  name: string;
  hearsNotices: boolean;
  /** The row's frame, or nothing. */
  render(entry: Entry, runId: string): string;
}

type Rendered = { lastSeq: number; bytes: Uint8Array };

export class JournalStreams {
  readonly #engine: Engine;
  readonly #streams: Streams;
  // A journal only grows, so a page is never stale.
  readonly #pages = new BoundedCache<Rendered | undefined>(2 * MiB);
  #following = 0;
  #pause?: Promise<void>;

  constructor(engine: Engine, streams: Streams) {
    this.#engine = engine;
    this.#streams = streams;
  }

  open(runId: string, after: number, format: JournalFormat): Response {
    // A browser's EventSource connects again after every close, until it gets a 204.
    if (after >= 0 && this.#isFinished(runId, after, format)) {
      return new Response(null, { status: 204 });
    }
    return this.#streams.open((closing) => this.#follow(runId, after, format, closing), format);
  }

  /** Whether the run has ended, and nothing past `after` has a frame in this format. */
  #isFinished(runId: string, after: number, format: JournalFormat): boolean {
    if (this.#engine.store.runs.byId.get({ id: runId })?.status === "running") return false;
    const { seq: endSeq } = this.#engine.store.journal.last.one({ runId });
    for (let page; after < endSeq && (page = this.#page(runId, after, format));) {
      if (page.bytes.length > 0) return false;
      after = page.lastSeq;
    }
    return true;
  }

  async *#follow(
    runId: string,
    after: number,
    format: JournalFormat,
    closing: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    this.#following++;
    try {
      const read = (seq: number) => this.#page(runId, seq, format);
      for await (
        const { bytes } of follow(this.#engine, runId, after, closing, read, () => this.#pace())
      ) {
        if (bytes.length > 0) yield bytes;
      }
    } finally {
      this.#following--;
    }
  }

  #page(runId: string, after: number, { name, render }: JournalFormat): Rendered | undefined {
    return this.#pages.get(`${name} ${after} ${runId}`, (weigh) => {
      const page = nextPage(this.#engine.store, runId, after);
      const bytes = new TextEncoder().encode(
        page?.entries.map((entry) => render(entry, runId)).join(""),
      );
      weigh(bytes.length + 200);
      return page && { lastSeq: page.lastSeq, bytes };
    });
  }

  /** All wake together, so they ask for the same pages. This is about load, so it takes real time. */
  #pace(): Promise<void> | undefined {
    if (this.#following <= UNPACED_STREAMS) return undefined;
    return this.#pause ??= sleep(systemClock, Math.min(this.#following, LONGEST_PAUSE_MS)).then(
      () => this.#pause = undefined,
    );
  }
}
