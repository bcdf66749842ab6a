import { type Signal, signal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { useLive } from "./live.ts";

/** Something read from the daemon. A refresh keeps the old data until the new arrives. */
export class Resource<Data> {
  readonly data: Signal<Data | undefined> = signal(undefined);
  readonly error: Signal<unknown> = signal(undefined);
  readonly #load: (shown?: Data) => Promise<Data>;
  #queue: Promise<void> = Promise.resolve();
  #isRefreshQueued = false;

  constructor(load: (shown?: Data) => Promise<Data>) {
    this.#load = load;
  }

  /** However often it is called, one read runs and at most one more waits. */
  readonly refresh = (): void => {
    if (this.#isRefreshQueued) return;
    this.#isRefreshQueued = true;
    this.update((shown) => {
      this.#isRefreshQueued = false;
      return this.#load(shown);
    });
  };

  /** Updates are queued, so a slow reply never overwrites a later one. */
  update(change: (shown?: Data) => Data | undefined | Promise<Data | undefined>): Promise<void> {
    return this.#queue = this.#queue.then(async () => {
      try {
        this.data.value = await change(this.data.peek());
        this.error.value = undefined;
      } catch (error) {
        this.error.value = error;
      }
    });
  }
}

/** Read when `inputs` change, and again whenever the stream may have missed something. */
export function useResource<Data>(
  load: (shown?: Data) => Promise<Data>,
  inputs: unknown[],
): Resource<Data> {
  const resource = useMemo(() => {
    const created = new Resource(load);
    created.refresh();
    return created;
  }, inputs);
  useLive("resumed", resource.refresh);
  return resource;
}
