import { explain, RaylineError } from "../errors.ts";
import { statIfThere } from "../files.ts";
import { storeProblem } from "../store/database.ts";
import { openTraceStore, type TraceStore } from "../store/traces/store.ts";

/** Opens the trace store when it is needed, and afresh after it was broken, moved or deleted. */
export class StoreKeeper implements Disposable {
  readonly #path: string;
  #store: TraceStore | undefined;
  #isClosed = false;

  constructor(path: string) {
    this.#path = path;
  }

  read<T>(work: (store: TraceStore) => T): T {
    try {
      return work(this.#open());
    } catch (error) {
      throw this.#noteProblem(error);
    }
  }

  writeUnsynced<T>(work: (store: TraceStore) => T): T {
    return this.read((store) => store.writeUnsynced(() => work(store)));
  }

  async transact<T>(work: (store: TraceStore) => T): Promise<T> {
    try {
      const store = this.#open();
      return await store.transact(() => work(store));
    } catch (error) {
      throw this.#noteProblem(error);
    }
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
    this.#drop();
  }

  #open(): TraceStore {
    if (this.#isClosed) throw this.#unavailable("the daemon is stopping");
    if (this.#store && statIfThere(this.#path)?.ino !== this.#store.inode) this.#drop();
    try {
      // Waiting for a lock would block the event loop, and so every run.
      return this.#store ??= openTraceStore(this.#path, { busyTimeoutMs: 0 });
    } catch (error) {
      throw error instanceof RaylineError ? error : this.#unavailable(explain(error));
    }
  }

  #unavailable(cause: string): RaylineError {
    const message = `Cannot use the store ${this.#path}: ${cause}`;
    return new RaylineError({ code: "unavailable", message });
  }

  #noteProblem(error: unknown): unknown {
    const problem = storeProblem(error, this.#path) ?? error;
    if (problem instanceof RaylineError && problem.code === "unavailable") this.#drop();
    return problem;
  }

  #drop(): void {
    this.#store?.[Symbol.dispose]();
    this.#store = undefined;
  }
}
