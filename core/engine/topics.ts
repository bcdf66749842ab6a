/** What a commit changed. A topic carries no data: a listener reads the store. */
export type Topic =
  | "timers"
  | "shutdown"
  | "notify"
  | "workflows"
  | "traces"
  | "charged"
  | "deleted"
  | "schedules"
  | `schedule:${string}`
  | "deliveries"
  | "delivery_pending"
  | "local_work"
  /** Someone has left the queue of a shared limit, so those behind have fewer ahead. */
  | "queue_moved"
  | "worktrees_due"
  | `journal:${string}`
  /** An attempt of the run has changed, with no journal row to say so. */
  | `amended:${string}`
  /** The run's live attempts have been cut off. It may still have to clean up. */
  | `stopped:${string}`
  /** There is a message for one of the run's agents, or news of a request for permission. */
  | `control:${string}`
  | `ended:${string}`;

export class Topics {
  /** Called for every topic, for a listener that does not know the run ids in advance. */
  readonly listenersOfAll = new Set<(topic: Topic) => void>();
  readonly #listeners = new Map<Topic, Set<() => void>>();

  /** Returns the function that stops listening. */
  listen(topic: Topic, listener: () => void): () => void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    };
  }

  /** Resolves at the topic's next commit, or when `signal` aborts. */
  next(topic: Topic, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        stopListening();
        signal.removeEventListener("abort", wake);
        resolve();
      };
      const stopListening = this.listen(topic, wake);
      signal.addEventListener("abort", wake);
    });
  }

  publish(topic: Topic): void {
    for (const listener of [...this.#listeners.get(topic) ?? []]) listener();
    for (const listener of this.listenersOfAll) listener(topic);
  }
}
