import type { Store } from "../store/store.ts";

/**
 * Which pending local attempt goes next. Runs take turns, so that one with a hundred agents does
 * not keep another waiting, and prompts go only while the model has room.
 */
export class LocalQueue {
  readonly #store: Store;
  readonly #runId: string | undefined;
  readonly #maxPrompts: number;
  /** By kind, the ordinal of the run that was served last. */
  readonly #served = { task: 0, agent: 0 };

  constructor(store: Store, onlyRunId: string | undefined, maxPrompts: number) {
    this.#store = store;
    this.#runId = onlyRunId;
    this.#maxPrompts = maxPrompts;
  }

  get hasNext(): boolean {
    return this.#peek() !== undefined;
  }

  /** The caller starts or ends the attempt with this id. */
  take(): number | undefined {
    const next = this.#peek();
    if (next) this.#served[next.kind] = next.runOrdinal;
    return next?.id;
  }

  #peek() {
    const prompt = this.#nextOf("agent");
    const hasRoom = prompt &&
      this.#store.attempts.promptsInFlight.one({ runId: this.#runId }).count < this.#maxPrompts;
    const script = this.#nextOf("task");
    return hasRoom && (!script || prompt.id < script.id) ? prompt : script;
  }

  #nextOf(kind: "task" | "agent") {
    const { nextLocal, nextLocalOfRun } = this.#store.attempts;
    if (this.#runId !== undefined) return nextLocalOfRun.get({ kind, runId: this.#runId });
    return nextLocal.get({ kind, after: this.#served[kind] }) ?? nextLocal.get({ kind, after: 0 });
  }
}
