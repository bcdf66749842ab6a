import type { Core } from "../../core/core.ts";
import { type Caller, NOBODY } from "./access/keys.ts";
import type { Call, Daemon } from "./route.ts";

/**
 * A request while it is answered. This must stay a class: V8 puts an object literal's getter in
 * its old space, which would keep every request and reply in memory until a full collection.
 */
export class OpenCall implements Call, Disposable {
  readonly core: Core;
  caller: Caller = NOBODY;
  query: unknown;
  body: unknown;
  #signal: AbortSignal | undefined;
  #stopListening: (() => void) | undefined;

  constructor(readonly daemon: Daemon, readonly request: Request, readonly params: Call["params"]) {
    this.core = daemon.core;
  }

  get signal(): AbortSignal {
    const { revoked } = this.caller.identity;
    return this.#signal ??= revoked
      ? this.#either([this.request.signal, revoked])
      : this.request.signal;
  }

  [Symbol.dispose](): void {
    this.#stopListening?.();
  }

  /** `AbortSignal.any` would leave a reference on the key's signal for every request. */
  #either(signals: AbortSignal[]): AbortSignal {
    const either = new AbortController();
    const abort = () => either.abort();
    for (const signal of signals) {
      if (signal.aborted) abort();
      signal.addEventListener("abort", abort);
    }
    this.#stopListening = () => signals.forEach((one) => one.removeEventListener("abort", abort));
    return either.signal;
  }
}
