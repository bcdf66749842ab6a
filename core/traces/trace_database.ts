import { explain, RaylineError } from "../base/errors.ts";
import type { StoreLocation } from "../base/pool.ts";
import { projectsBy } from "../store/projects.ts";
import { openTraceStore, type TraceStore } from "../store/traces/store.ts";

/**
 * The owner of the trace store. It opens the file on first use, and again after it was broken, moved
 * or deleted. While the outbox's thread writes, every other use waits without blocking the event loop.
 */
export class TraceDatabase implements Disposable {
  readonly location: StoreLocation;
  readonly #isSoleWriter: boolean;
  #store: TraceStore | undefined;
  #isClosed = false;
  #usesInProgress = 0;
  /** Set while the thread writes. It never rejects. */
  #threadWrite: Promise<unknown> | undefined;

  /** Only the sole writer wipes deleted bytes from the file's pages. */
  constructor(location: StoreLocation, { isSoleWriter = true } = {}) {
    this.location = location;
    this.#isSoleWriter = isSoleWriter;
  }

  read<T>(work: (store: TraceStore) => T | Promise<T>): Promise<T> {
    return this.withoutThread(async () => {
      let store: TraceStore | undefined;
      try {
        return await work(store = this.#open());
      } catch (error) {
        const problem = store?.problemOf(error) ?? error;
        if (problem instanceof RaylineError && problem.code === "unavailable") this.#close();
        throw problem;
      }
    });
  }

  /** Resolves once `work` is on disk. Calls that arrive together share one commit. */
  transact<T>(work: (store: TraceStore) => T): Promise<T> {
    return this.read((store) => store.transact(() => work(store)));
  }

  writeUnsynced<T>(work: (store: TraceStore) => T): Promise<T> {
    return this.read((store) => store.writeUnsynced(() => work(store)));
  }

  /** One slice of a deletion, which works on a full disk too. `work` may then run twice. */
  commitDeletion<T>(work: (store: TraceStore) => T): Promise<T> {
    return this.read((store) => store.commitDeletion(() => work(store)));
  }

  /** The projects that have a trace or a score. */
  projects(): Promise<string[]> {
    return this.read(({ traces }) => [...projectsBy(traces.projectAfter)]);
  }

  /** Shrinks the file and wipes it. Resolves with false if that must be done again. */
  compact(signal: AbortSignal): Promise<boolean> {
    return this.withoutThread(async () => (await this.read(({ file }) => file)).compact(signal));
  }

  /** Waits for the thread's write, and lets it start no other until `work` is done. */
  async withoutThread<T>(work: () => Promise<T>): Promise<T> {
    while (this.#threadWrite) await this.#threadWrite;
    this.#usesInProgress++;
    try {
      return await work();
    } finally {
      this.#usesInProgress--;
    }
  }

  /** Gives the thread the file for one `write`. Returns undefined if the file is in use. */
  writeOnThread<T>(write: () => Promise<T>): Promise<T> | undefined {
    if (this.#usesInProgress > 0 || this.#threadWrite) return undefined;
    // Opening it here first means that both threads have the same file, even if it was replaced.
    const written = this.read((store) => store.prepareToWrite()).then(write)
      .finally(() => this.#threadWrite = undefined);
    this.#threadWrite = written.catch(() => {});
    return written;
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
    this.#close();
  }

  #open(): TraceStore {
    if (this.#isClosed) throw this.#unavailable("the daemon is stopping");
    if (this.#store?.isCurrent() === false) this.#close();
    try {
      // Waiting for a lock would block the event loop, and so every run.
      const options = { busyTimeoutMs: 0, isSoleWriter: this.#isSoleWriter };
      return this.#store ??= openTraceStore(this.location, options);
    } catch (error) {
      throw error instanceof RaylineError ? error : this.#unavailable(explain(error));
    }
  }

  #unavailable(cause: string): RaylineError {
    const name = typeof this.location === "string" ? this.location : "of traces";
    const message = `Cannot use the store ${name}: ${cause}`;
    return new RaylineError({ code: "unavailable", message });
  }

  #close(): void {
    this.#store?.[Symbol.dispose]();
    this.#store = undefined;
  }
}
