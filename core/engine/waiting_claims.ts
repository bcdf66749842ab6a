import type { ProjectQueue } from "../store/queue.ts";
import type { Store } from "../store/store.ts";
import { type Claim, stepsWanted } from "./queue.ts";

interface Waiter {
  claim: Claim;
  wake(): void;
}

/**
 * The claims that wait for work. They are woken one at a time, and only while there is a step for
 * them to take, so a step costs the same however many workers are idle.
 */
export class WaitingClaims {
  readonly #store: Store;
  /** By project and definition, longest wait first. A claim for any definition is under its project alone. */
  readonly #waiters = new Map<string, Set<Waiter>>();
  /** The queues that have gained steps in this transaction. */
  readonly #withNewWork = new Map<string, ProjectQueue>();

  constructor(store: Store) {
    this.#store = store;
  }

  get isEmpty(): boolean {
    return this.#waiters.size === 0;
  }

  /** Returns the function that ends the wait. */
  add(claim: Claim, wake: () => void): () => void {
    const waiter = { claim, wake };
    const { project, definitions } = claim;
    const keys = definitions?.map(({ id }) => keyOf(project, id)) ?? [keyOf(project)];
    for (const key of keys) {
      this.#waiters.set(key, (this.#waiters.get(key) ?? new Set()).add(waiter));
    }
    return () => {
      for (const key of keys) {
        const waiters = this.#waiters.get(key);
        if (waiters?.delete(waiter) && waiters.size === 0) this.#waiters.delete(key);
      }
    };
  }

  noteWork({ project, definitionId, definitionVersion }: ProjectQueue): void {
    const queue = { project, definitionId, definitionVersion };
    this.#withNewWork.set(keyOf(project, definitionId, definitionVersion), queue);
  }

  /** Call before the commit. `runQueued` runs the command that a woken claim has queued. */
  wake(runQueued: () => void): void {
    for (const [key, queue] of this.#withNewWork) {
      this.#withNewWork.delete(key);
      for (const { claim, wake } of this.#waitersFor(queue)) {
        if (!stepsWanted(claim, queue)) continue;
        if (!this.#store.queue.readyIn.get({ ...queue, limit: 1 })) break;
        wake();
        runQueued();
      }
    }
  }

  *#waitersFor({ project, definitionId }: ProjectQueue): Generator<Waiter> {
    yield* this.#waiters.get(keyOf(project, definitionId)) ?? [];
    yield* this.#waiters.get(keyOf(project)) ?? [];
  }
}

function keyOf(...parts: (string | number)[]): string {
  return parts.join("\0");
}
