// Knowing whether code is running inside a step, where it may not use the workflow's context.

export interface RunningStep {
  /** Stands for one run of a function. */
  owner: symbol;
  key: string;
}

interface Storage {
  run<Result>(step: RunningStep, work: () => Result): Result;
  getStore(): RunningStep | undefined;
}

interface Globals {
  process?: { getBuiltinModule?(name: string): { AsyncLocalStorage: new () => Storage } };
}

/** With no `AsyncLocalStorage`, as in a browser, a step is known only until its first `await`. */
class SyncStorage implements Storage {
  #step: RunningStep | undefined;

  run<Result>(step: RunningStep, work: () => Result): Result {
    this.#step = step;
    try {
      return work();
    } finally {
      this.#step = undefined;
    }
  }

  getStore(): RunningStep | undefined {
    return this.#step;
  }
}

let storage: Storage | undefined;

export function runningStep(): Storage {
  if (storage) return storage;
  const hooks = (globalThis as Globals).process?.getBuiltinModule?.("node:async_hooks");
  return storage = new (hooks?.AsyncLocalStorage ?? SyncStorage)();
}
