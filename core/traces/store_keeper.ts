import { explain, RaylineError } from "../base/errors.ts";
import { statIfThere } from "../base/files.ts";
import { storeProblem } from "../store/database.ts";
import { openTraceStore, type TraceStore } from "../store/traces/store.ts";

const LONGEST_LOAN_MS = 10_000;

/** One cell that two threads share. It holds 1 while the other thread has the store. */
export type Loan = Int32Array;

/** Opens the trace store when it is needed, and afresh after it was broken, moved or deleted. */
export class StoreKeeper implements Disposable {
  readonly path: string;
  readonly #isBorrower: boolean;
  #store: TraceStore | undefined;
  #isClosed = false;
  #holds = 0;
  readonly #loan: Loan = new Int32Array(new SharedArrayBuffer(4));

  /** A borrower, on another thread, leaves the wiping of pages to the keeper that lent the store. */
  constructor(path: string, { isBorrower = false } = {}) {
    this.path = path;
    this.#isBorrower = isBorrower;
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

  /** One slice of a deletion, which works on a full disk too. `work` may then run twice. */
  commitDeletion<T>(work: (store: TraceStore) => T): T {
    return this.read((store) => store.commitDeletion(() => work(store)));
  }

  async transact<T>(work: (store: TraceStore) => T): Promise<T> {
    using _held = this.hold();
    try {
      const store = this.#open();
      return await store.transact(() => work(store));
    } catch (error) {
      throw this.#noteProblem(error);
    }
  }

  /** For work that takes several turns of the event loop. The store is not lent meanwhile. */
  hold(): Disposable {
    this.#awaitReturn();
    this.#holds++;
    return { [Symbol.dispose]: () => void this.#holds-- };
  }

  /** Gives the store to another thread, unless it is held. Any use of it here waits for `endLoan`. */
  lend(): Loan | undefined {
    if (this.#holds > 0) return undefined;
    // So that both threads have the same file open, even if it was replaced.
    this.read((store) => store.prepareToWrite());
    Atomics.store(this.#loan, 0, 1);
    return this.#loan;
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
    this.#drop();
  }

  /** It blocks for no longer than this thread would have taken to do the borrower's work. */
  #awaitReturn(): void {
    if (Atomics.wait(this.#loan, 0, 1, LONGEST_LOAN_MS) === "timed-out") {
      throw new RaylineError({ code: "store_busy", message: `${this.path} is being written` });
    }
  }

  #open(): TraceStore {
    this.#awaitReturn();
    if (this.#isClosed) throw this.#unavailable("the daemon is stopping");
    if (this.#store && statIfThere(this.path)?.ino !== this.#store.inode) this.#drop();
    try {
      // Waiting for a lock would block the event loop, and so every run.
      return this.#store ??= openTraceStore(this.path, {
        busyTimeoutMs: 0,
        isSoleWriter: !this.#isBorrower,
      });
    } catch (error) {
      throw error instanceof RaylineError ? error : this.#unavailable(explain(error));
    }
  }

  #unavailable(cause: string): RaylineError {
    const message = `Cannot use the store ${this.path}: ${cause}`;
    return new RaylineError({ code: "unavailable", message });
  }

  #noteProblem(error: unknown): unknown {
    const problem = storeProblem(error, this.path) ?? error;
    if (problem instanceof RaylineError && problem.code === "unavailable") this.#drop();
    return problem;
  }

  #drop(): void {
    this.#store?.[Symbol.dispose]();
    this.#store = undefined;
  }
}

export function endLoan(loan: Loan): void {
  Atomics.store(loan, 0, 0);
  Atomics.notify(loan, 0);
}
